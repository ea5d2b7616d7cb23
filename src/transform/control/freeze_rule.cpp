#include "transform/control/freeze_rule.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "tensor/watch.hpp"
#include "transform/autodiff/linearity.hpp"
#include "transform/trace.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/tensor/view.hpp"

namespace weft::detail {

namespace {

/// A rule's own function, and what that read when it was frozen.
struct OriginalRule {
  FlatFunction function;
  Readings readings{};

  void require_unchanged(std::string_view name) const {
    if (readings.is_settled() && readings.has_changed_tensor()) fail_for_change(name);
  }

  [[noreturn]] static void fail_for_change(std::string_view name) {
    fail(
        "{}: a variable that the rule captured by reference has changed, or is gone, since the function was called. "
        "Capture it by value, or pass it as an argument.",
        name);
  }
};

/// A rule that this thread is running in order to freeze it.
class Freezing {
 public:
  Freezing(const std::type_info& type, std::shared_ptr<OriginalRule> rule)
      : type_(type), rule_(std::move(rule)), outer_(std::exchange(innermost, this)), watch_(rule_->readings) {}
  Freezing(const Freezing&) = delete;
  Freezing& operator=(const Freezing&) = delete;
  ~Freezing() { innermost = outer_; }

  /// Null if none has this type.
  static std::shared_ptr<const OriginalRule> find(const std::type_info& type) {
    const Freezing* next = innermost;
    while (next != nullptr && next->type_ != type) next = next->outer_;
    return next != nullptr ? next->rule_ : nullptr;
  }

 private:
  static inline thread_local const Freezing* innermost = nullptr;

  const std::type_info& type_;
  std::shared_ptr<OriginalRule> rule_;
  const Freezing* outer_;
  Watch watch_;
};

/// Seeds of either sign that differ in every element.
Leaves trial_seeds(const Leaves& like, double phase) {
  Leaves seeds;
  for (const Tensor& x : like) {
    phase += 1;
    seeds.push_back(is_inexact(x.dtype()) ? sin(iota(x.shape(), DType::f32, x) * 2.4 + phase).to(x.dtype())
                                          : zeros_like(x));
  }
  return seeds;
}

/// Up to rounding. What is not finite counts as equal.
bool are_near(const Leaves& a, const Leaves& b) {
  return std::ranges::equal(a, b, [](const Tensor& x, const Tensor& y) {
    if (!is_inexact(x.dtype()) || x.size() == 0) return true;
    const double tolerance = is_half(x.dtype()) ? 5e-2 : 1e-3;
    return !any(abs(x - y) > tolerance * (max(abs(x)) + max(abs(y)))).item<bool>();
  });
}

Leaves as_constants(Leaves values) {
  for (Tensor& x : values) x = without_gradient(x);
  return values;
}

bool is_linear_at(const FlatFunction& function, const Leaves& values, const Leaves& like) {
  const Leaves seeds = trial_seeds(like, 0);
  Leaves scaled = seeds;
  for (Tensor& seed : scaled) seed = is_inexact(seed.dtype()) ? seed * -4 : seed;
  Leaves expected = as_constants(function(join(values, seeds)));
  for (Tensor& x : expected) x = is_inexact(x.dtype()) ? x * -4 : x;
  return are_near(expected, as_constants(function(join(values, scaled))));
}

/// For a rule that cannot be traced, since it reads values. It is tried now, and must later give the same again.
void guard_by_trial(CustomRule& rule, const RuleType& type, const FlatFunction& function, const Leaves& values,
                    const Leaves& like) {
  rule.function = function;
  if (!std::ranges::all_of(values, [](const Tensor& x) { return node_of(x).has_data(); })) return;
  rule.is_linear = [=] { return is_linear_at(function, values, like); };
  if (type.reach != RuleReach::captures) return;

  const auto original = std::make_shared<OriginalRule>(OriginalRule{function});
  const Leaves trial = join(values, trial_seeds(like, 0));
  std::optional<Leaves> expected;
  try {
    // The objects that the rule is given and gives back must be gone before its readings settle.
    const Leaves inputs = trial;  // NOLINT(performance-unnecessary-copy-initialization)
    const Leaves outputs = [&] {
      const Freezing freezing(type.type, original);
      return original->function(inputs);
    }();
    expected = as_constants(outputs);
  } catch (...) {  // NOLINT(bugprone-empty-catch): it throws again if it is ever needed
  }
  original->readings.settle();
  rule.function = [original, trial, expected, name = rule.name](const Leaves& inputs) {
    original->require_unchanged(name);
    if (expected && !are_near(*expected, as_constants(original->function(trial)))) OriginalRule::fail_for_change(name);
    return original->function(inputs);
  };
  rule.is_linear = [original, values, like, name = rule.name] {
    original->require_unchanged(name);
    return is_linear_at(original->function, values, like);
  };
}

}  // namespace

void freeze_rule(CustomRule& rule, const RuleType& type, Leaves& given, const Leaves& results) {
  if (type.reach == RuleReach::nothing) return;
  // A rule that uses its own function would be traced without end.
  if (const auto outer = Freezing::find(type.type)) {
    rule.function = [outer, function = std::move(rule.function), name = rule.name](const Leaves& inputs) {
      outer->require_unchanged(name);
      return function(inputs);
    };
    return;
  }

  const Leaves arguments(given.begin(), given.begin() + static_cast<std::ptrdiff_t>(rule.argument_count));
  const Leaves& like = rule.kind == CustomRule::Kind::backward ? results : arguments;
  const auto original = std::make_shared<OriginalRule>(OriginalRule{std::move(rule.function)});
  Trace traced;
  try {
    const auto watched = [&](const Leaves& inputs) {
      const Freezing freezing(type.type, original);
      return original->function(inputs);
    };
    traced = trace_with_live_views(watched, input_specs(rule.name, join(given, results, like)));
  } catch (...) {
    Leaves values = as_constants(join(given, results));
    for (Tensor& x : values) x = owned(x);
    guard_by_trial(rule, type, original->function, values, as_constants(like));
    return;
  }
  original->readings.settle();

  const auto program = std::make_shared<const Program>(std::move(traced.program));
  rule.is_linear = [program, is_seed = join(Flags(given.size() + results.size()), Flags(like.size(), true))] {
    return is_linear_in(*program, is_seed);
  };
  rule.function = [program, before = given.size(), count = traced.captures.size()](Leaves all) {
    const Leaves first = take_front(all, before);
    const Leaves captures = take_front(all, count);
    return replay(*program, join(first, all, captures));
  };
  given = join(given, traced.captures);
}

}  // namespace weft::detail
