#pragma once

// A rule is a struct that sees one parameter at a time:
//
//     struct Heavy {
//       Number lr = 0.01;
//       WEFT_FIELDS(lr)
//       Update apply(const Input& in) const;
//       Tree init(const Tensor& parameter) const;                  // optional: its first state
//       void check() const;                                        // optional: throws for a bad hyperparameter
//       Tensor survey(const std::vector<Tensor>& gradients) const; // optional: something of all its gradients
//       static constexpr bool kIsLazy = true;                      // optional: see below
//     };
//
// It only ever sees float32 and float64: a half type is widened, and a complex parameter has its two parts on a new
// last axis. `apply` and `survey` are traced, so they cannot read values.
//
// A *lazy* rule treats the rows of a parameter alike, and changes neither a row nor its state if the row's gradient is
// 0. So a Trainer may give it only the rows of an embedding that a batch has used.

#include "weft/optim/number.hpp"
#include "weft/tree/named.hpp"

namespace weft {

namespace optim {

/// What a rule sees of one parameter at one update.
struct Input {
  Tensor parameter;
  /// In a Chain, the change that the rule before gave.
  Tensor gradient;
  /// What `init` gave, or the last update.
  Tree state;
  /// Which update of this parameter by this rule it is, counting from 1.
  Number count;
  /// Its part of any further trees that `update` was given.
  std::vector<Tensor> extra;
  /// What the rule's `survey` gave.
  Tensor surveyed;
};

struct Update {
  /// It is subtracted from the parameter, or handed to the next rule in a Chain.
  Tensor change;
  /// Like the one before, but for its tensors' values.
  Tree state{};
  /// One bool, if defined. Where it is false the parameter stays, and so does the state of every later rule.
  Tensor ready{};
};

template <class T>
concept RuleType = requires(const T& rule, const Input& in) {
  { rule.apply(in) } -> std::convertible_to<Update>;
} && std::copy_constructible<T>;  // last, because copying a Rule asks whether it is a RuleType

}  // namespace optim

namespace detail {

using Numbers = std::vector<optim::Number>;

class Team;

/// A rule without its type. Each function runs on a copy of it whose hyperparameters are `numbers`.
class AnyRule {
 public:
  explicit AnyRule(const std::type_info& rule_type) : type(rule_type) {}
  AnyRule(const AnyRule&) = delete;
  AnyRule& operator=(const AnyRule&) = delete;
  virtual ~AnyRule() = default;

  virtual void check(const Numbers& numbers) const = 0;
  virtual Tree init(const Numbers& numbers, const Tensor& parameter) const = 0;
  virtual Tensor survey(const Numbers& numbers, const Leaves& gradients) const = 0;
  virtual optim::Update apply(const Numbers& numbers, const optim::Input& in) const = 0;

  const std::type_info& type;
  // Its Numbers, as they were given.
  std::vector<std::string> names;
  Numbers given;
  /// Its other fields, if WEFT_FIELDS is known to list them all. Only then can two rules share a compiled step.
  std::optional<Structure> options;
  bool is_lazy = false;
  /// The processes whose gradients it averages, if it does.
  std::shared_ptr<Team> team;
};

/// One initialiser too many fails, but so do too few, if a field that is left out has no default.
template <class T, std::size_t... Index>
constexpr bool has_no_more_fields_than(std::index_sequence<Index...> /*count*/) {
  return std::is_aggregate_v<T> && requires { T{(static_cast<void>(Index), AnyField())...}; } &&
         !requires { T{AnyField(), (static_cast<void>(Index), AnyField())...}; };
}

template <class T>
class HeldRule final : public AnyRule {
 public:
  explicit HeldRule(T rule) : AnyRule(typeid(T)), rule_(std::move(rule)) {
    if constexpr (requires { rule_.weft_fields(); }) {
      std::apply([&](const auto&... fields) { describe(fields...); }, rule_.weft_fields());
    } else {
      describe();
    }
    if constexpr (requires { T::kIsLazy; }) is_lazy = T::kIsLazy;
    if constexpr (requires { rule_.weft_team(); }) team = rule_.weft_team();
  }

  void check(const Numbers& numbers) const override {
    if constexpr (requires { rule_.check(); }) with(numbers).check();
  }
  Tree init(const Numbers& numbers, const Tensor& parameter) const override {
    if constexpr (requires { rule_.init(parameter); }) return with(numbers).init(parameter);
    return {};
  }
  Tensor survey(const Numbers& numbers, const Leaves& gradients) const override {
    if constexpr (requires { rule_.survey(gradients); }) return with(numbers).survey(gradients);
    return {};
  }
  optim::Update apply(const Numbers& numbers, const optim::Input& in) const override { return with(numbers).apply(in); }

 private:
  template <class... Fields>
  void describe(const Fields&... fields) {
    if (has_no_more_fields_than<T>(std::index_sequence_for<Fields...>())) options.emplace();
    [[maybe_unused]] std::size_t index = 0;
    (describe_field(fields, index++), ...);
  }

  template <class F>
  void describe_field(const F& field, [[maybe_unused]] std::size_t index) {
    if constexpr (std::same_as<F, optim::Number>) {
      extend_path(names.emplace_back(), Field{T::weft_field_names(), index});
      given.push_back(field);
    } else if constexpr (Element<F> || std::is_enum_v<F>) {
      if (options) options->add(field);
    } else {
      options.reset();
    }
  }

  T with([[maybe_unused]] const Numbers& numbers) const {
    T rule = rule_;
    if constexpr (requires { rule.weft_fields(); }) {
      const auto replace = [next = numbers.data()]<class F>(F& field) mutable {
        if constexpr (std::same_as<F, optim::Number>) field = *next++;
      };
      std::apply([each = replace](auto&... fields) mutable { (each(fields), ...); }, rule.weft_fields());
    }
    return rule;
  }

  T rule_;
};

struct Composition;

}  // namespace detail

namespace optim {

/// Holds any rule, or several that are put together.
class Rule {
 public:
  template <RuleType T>
  Rule(T rule) : Rule(std::shared_ptr<const detail::AnyRule>(new detail::HeldRule<T>(std::move(rule)))) {}

 protected:
  explicit Rule(detail::Composition composition);

 private:
  friend struct detail::Composition;

  explicit Rule(std::shared_ptr<const detail::AnyRule> rule);

  std::shared_ptr<const detail::Composition> composition_;
};

}  // namespace optim

}  // namespace weft
