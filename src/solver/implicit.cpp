#include "solver/implicit.hpp"

#include "ir/check.hpp"
#include "linalg/matrices.hpp"
#include "ops/building.hpp"
#include "transform/control/custom.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

/// A rule and its residual, without their tensors. Those are its operands, in this order: the residual's captures, the
/// solution, whether that is valid, and the preconditioner's captures.
class BareRule {
 public:
  BareRule(ImplicitRule rule, const VectorFunction& residual)
      : rule_(std::move(rule)), residual_(residual.with({})), capture_count_(residual.captures.size()) {
    rule_.preconditioner.captures.clear();
    rule_.krylov.atol = 0;  // the size of a seed is no concern of the user's tolerance
    // The plan is chosen later, from placeholders, but a pattern needs the values that are plain now.
    for (const Tensor& x : residual.captures)
      plain_.push_back(is_recorded(x) || node_of(x).value.is_live() ? placeholder(x.spec()) : x);
  }

  Leaves push_forward(Leaves operands, const Leaves& tangents) const {
    const Use use = use_of(std::move(operands));
    const Differentiation call(use.residual.captures, which_defined(tangents));
    const Leaves values{use.residual.with(call.variables())(use.x)};
    return {-solve(use, or_zeros(call.push_forward(values, tangents), values)[0], false)};
  }

  Leaves pull_back(Leaves operands, const Leaves& cotangents, const Flags& wanted) const {
    const Use use = use_of(std::move(operands));
    const Tensor weights = -solve(use, cotangents[0], true);
    const Differentiation call(use.residual.captures, wanted);
    return call.pull_back({use.residual.with(call.variables())(use.x)}, {weights});
  }

 private:
  struct Use {
    ImplicitRule rule;
    VectorFunction residual;
    Tensor x;
    Tensor is_valid;
  };

  Use use_of(Leaves operands) const {
    Use use{rule_, residual_.with(take_front(operands, capture_count_)), {}, {}};
    const Leaves given = take_front(operands, 2);
    use.rule.preconditioner.captures = std::move(operands);
    if (!use.rule.plan) use.rule.plan = SystemPlan::choose(rule_.caller, residual_.with(plain_), rule_.linear);
    use.is_valid = given[1];
    use.x = use.rule.attach(use.residual, given[0], use.is_valid);
    return use;
  }

  static Tensor solve(const Use& use, const Tensor& b, bool is_transposed) {
    const Tensor validity = where(use.is_valid, ones({}, b.dtype()), NAN);
    if (use.rule.plan->kind != solver::Linear::iterative) {
      const SystemMatrix jacobian = SystemMatrix::linearise(*use.rule.plan, use.residual, use.x).second;
      return guarded_product(jacobian.inverse(is_transposed, RightSide::cotangent)(b), validity);
    }
    // A seed that is not finite gives NaN, as it does in any other op.
    const Tensor is_usable = use.is_valid && all(isfinite(b));
    const VectorFunction product =
        VectorFunction::trace([&](const Tensor& v) { return jacobian_times(use.residual, use.x, v, false); }, b.spec());
    const char* const failure =
        "solver: the linear solve for a derivative does not converge within max_steps = {1}, and the residual is "
        "{size}. The Jacobian may be singular at the solution. If not, use Linear::dense or Linear::sparse, or a "
        "preconditioner.";
    const Solution found =
        use.rule.solve_linear(product, where(is_usable, b, 0), is_transposed, use.rule.may_fail ? nullptr : failure);
    return found.value + where((is_usable && found.converged) || all(b == 0), zeros({}, b.dtype()), NAN);
  }

  ImplicitRule rule_;
  VectorFunction residual_;
  std::size_t capture_count_;
  Leaves plain_;
};

}  // namespace

Tensor jacobian_times(const VectorFunction& f, const Tensor& x, const Tensor& v, bool is_transposed) {
  const Differentiation call({x});
  const Leaves values{f(call.variables()[0])};
  return (is_transposed ? or_zeros(call.pull_back(values, {v}), {x})
                        : or_zeros(call.push_forward(values, {v}), values))[0];
}

Tensor ImplicitRule::attach(const VectorFunction& residual, const Tensor& solution, const Tensor& is_valid) const {
  Tensor constant = without_gradient(solution);
  if (std::ranges::none_of(residual.captures, may_be_differentiated)) return constant;
  const auto bare = std::make_shared<const BareRule>(*this, residual);
  const auto backward = [bare](const Leaves& operands, const Leaves& cotangents, const Flags& wanted) {
    return bare->pull_back(operands, cotangents, wanted);
  };
  const auto forward = [bare](const Leaves& operands, const Leaves& tangents, const Flags& /*wanted*/) {
    return bare->push_forward(operands, tangents);
  };
  return with_both_rules(caller, {constant}, residual.captures,
                         join(Leaves{constant, is_valid}, preconditioner.held().captures), backward, forward)[0];
}

Solution ImplicitRule::solve_linear(const VectorFunction& product, const Tensor& b, bool is_transposed,
                                    const char* failure) const {
  const auto oriented = [&](const VectorFunction& f) {
    if (!is_transposed || is_symmetric || f.program == nullptr) return f;
    return VectorFunction::trace([&](const Tensor& v) { return jacobian_times(f, zeros_like(b), v, true); }, b.spec());
  };
  const VectorFunction a = oriented(product);
  ImplicitRule own = *this;
  own.plan = SystemPlan{solver::Linear::iterative};
  own.preconditioner = oriented(preconditioner.held());
  const LinearMap guess = own.preconditioner.program != nullptr ? own.preconditioner : LinearMap();
  const Stopping stopping = krylov_stopping(caller, b, krylov);
  Solution found = is_symmetric ? conjugate_gradients(a.held(), without_gradient(b), guess, stopping)
                                : gmres(a.held(), without_gradient(b), guess, krylov.restart, stopping);
  if (failure != nullptr) found.value = checked_value(found, failure, stopping.max_steps);
  found.value = own.attach(VectorFunction::trace([&](const Tensor& x) { return a(x) - b; }, b.spec()), found.value,
                           found.converged);
  return found;
}

Tensor checked_value(const Solution& outcome, const char* message, std::int64_t limit) {
  const Tensor size = round(log2(outcome.residual) * kCheckedSizeSteps);
  const Tensor code =
      where(isnan(size), 2 * kLargestCheckedSize, clip(size, -kLargestCheckedSize, kLargestCheckedSize)).to(DType::i64);
  // A check that holds passes its number on, and one that fails gives 0.
  const Tensor passed = detail::required(outcome.converged, where(outcome.converged, 1, code), Check{message, limit});
  return outcome.value * passed.to(outcome.value.dtype());
}

}  // namespace weft::detail
