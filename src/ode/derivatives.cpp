// The steps that suit a solution may be far too long for its derivatives. So each derivative is a solve of its own,
// with its own control of the error. Two kinds of solve give every order:
//
//   The tangent of a path is part of the path of a larger equation, which carries tangents beside the state.
//   The cotangents come from an adjoint solve. They are the gradient of <cotangent of the path, path>, and second
//   derivatives are symmetric. So both derivatives of an adjoint solve are adjoint solves of that larger equation.
//
// The *inputs* of a problem are its start, and then its field's captures.

#include "ode/derivatives.hpp"

#include "ode/adjoint.hpp"
#include "ode/time_shift.hpp"
#include "ops/building.hpp"
#include "tensor/compound.hpp"
#include "transform/control/custom.hpp"
#include "transform/trace.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

namespace {

/// An AdaptiveProblem without its tensors, which a rule gets anew at each use.
struct Equation {
  explicit Equation(const AdaptiveProblem& problem)
      : field(problem.field.with({})),
        options(problem.options),
        state_count(problem.start.size()),
        input_count(state_count + problem.field.captures.size()) {}

  AdaptiveProblem with(Leaves inputs, const Tensor& times) const {
    const Leaves start = take_front(inputs, state_count);
    return {field.with(inputs), start, times, options};
  }

  VectorField field;
  ode::SolveOptions options;
  std::size_t state_count;
  std::size_t input_count;
};

/// `atol` would swallow the derivatives that small seeds give, so those are scaled up to a size of 1. Seeds that are
/// not finite are kept from the solver, which would throw, and make the results NaN.
class SeedScale {
 public:
  explicit SeedScale(const Leaves& seeds) {
    Tensor size = zeros({});
    for (const Tensor& seed : seeds) {
      if (seed.defined() && seed.size() > 0) size = maximum(size, max(abs(without_gradient(seed))));
    }
    is_finite_ = isfinite(size);
    size_ = where(size > 0 && size < 1, maximum(size, finfo(DType::f32).smallest_normal), 1);
  }

  Leaves applied(Leaves seeds) const {
    for (Tensor& seed : seeds) seed = seed.defined() ? where(is_finite_, scaled_by(1 / size_, seed), 0) : seed;
    return seeds;
  }

  Leaves undone(Leaves results) const {
    for (Tensor& result : results) result = scaled_by(where(is_finite_, size_, NAN), result);
    return results;
  }

 private:
  Tensor is_finite_, size_;
};

/// For a Program that takes `times` numbers, `groups` groups of the state's leaves and the captures, and gives such
/// groups: the one in which each group is followed by its tangent, and the captures by those of the `moving` ones, and
/// with `has_span` by the length of the solve. A step comes with its `equation`.
std::shared_ptr<const Program> with_tangents(const Program& program, std::size_t times, std::size_t groups,
                                             std::size_t state_count, const Flags& moving, bool has_span,
                                             const AdaptiveProblem* equation = nullptr) {
  std::vector<Spec> captures;
  for (ValueId id = 0; id < program.input_count; ++id) captures.push_back(program[id].spec);
  std::vector<Spec> specs = take_front(captures, times);
  for (std::size_t group = 0; group < groups; ++group) {
    const std::vector<Spec> state = take_front(captures, state_count);
    specs = join(specs, state, state);
  }
  const auto both = [&](Leaves all) {
    const Leaves t = take_front(all, times);
    Leaves y;
    Leaves dy;
    for (std::size_t group = 0; group < groups; ++group) {
      y = join(y, take_front(all, state_count));
      dy = join(dy, take_front(all, state_count));
    }
    const Leaves own_captures = take_front(all, captures.size());
    const Differentiation call(join(t, y, own_captures),
                               join(Flags(times, equation != nullptr), Flags(y.size(), true), moving));
    Leaves values = replay(program, call.variables());
    Leaves tangents = or_zeros(call.push_forward(values, join(Leaves(times), dy, unpick(all, moving))), values);
    if (equation != nullptr) {
      const Leaves end(values.begin(), values.begin() + std::ssize(y));
      const VectorField f = equation->field.with(own_captures);
      const TimeShift shift(call, f, {t[0], y, f(t[0], y)}, {t[1], end, f(t[1], end)}, t[1] - t[0], all.back(),
                            equation->options);
      const Leaves lack = shift.forward(dy);
      for (std::size_t leaf = 0; leaf < lack.size(); ++leaf) tangents[leaf] += lack[leaf];
    }
    Leaves results;
    while (!values.empty()) {
      results = join(results, take_front(values, state_count));
      results = join(results, take_front(tangents, state_count));
    }
    return results;
  };
  return std::make_shared<Program>(
      trace(both, join(specs, captures, pick(captures, moving), std::vector(has_span ? 1 : 0, specs[0]))).program);
}

/// The field of (state, its tangent), whose captures are those of `f` and then the tangents of the `moving` ones. Its
/// stiff step is the derivative of that of `f`, which needs no larger factorisation.
VectorField tangent_field(const AdaptiveProblem& problem, const Flags& moving, const Leaves& tangents) {
  const VectorField& f = problem.field;
  const std::size_t state_count = problem.start.size();
  VectorField field{with_tangents(*f.program, 1, 1, state_count, moving, f.is_stiff()), join(f.captures, tangents),
                    2 * f.blocks, f.may_pulse};
  if (!f.is_stiff()) return field;
  field.captures.push_back(beside(problem.times[-1] - problem.times[0], (*f.program)[0].spec.device));
  field.stiff = {with_tangents(*f.stiff.step, 2, 1, state_count, moving, true, &problem),
                 with_tangents(*f.stiff.defect, 2, 2, state_count, moving, true)};
  return field;
}

/// (the path, its tangent), for tangents of the inputs that may be undefined.
std::pair<Leaves, Leaves> path_and_tangent(const AdaptiveProblem& problem, const Leaves& tangents) {
  const SeedScale scale(tangents);
  Leaves of_captures = scale.applied(tangents);
  const Leaves of_start = or_zeros(take_front(of_captures, problem.start.size()), problem.start);
  const Flags moving = which_defined(of_captures);
  Leaves both = differentiable_path({tangent_field(problem, moving, pick(of_captures, moving)),
                                     join(problem.start, of_start), problem.times, problem.options});
  Leaves path = take_front(both, of_start.size());
  return {std::move(path), scale.undone(both)};
}

/// The cotangents of the inputs, given those of the path. Those of captures that are not `wanted` are undefined.
Leaves differentiable_adjoint(const Equation& equation, const Leaves& inputs, const Tensor& times, const Leaves& legs,
                              const Leaves& cotangents, Flags wanted) {
  take_front(wanted, equation.state_count);
  const Flags given = join(Flags(equation.state_count, true), wanted);
  const SeedScale scale(cotangents);
  const Leaves results = scale.undone(solve_adjoint(equation.with(held_constant(inputs), times), legs,
                                                    scale.applied(held_constant(cotangents)), wanted));

  // Each rule's operands are the inputs, the cotangents of the path, and the times.
  const auto backward = [equation, given](Leaves operands, Leaves seeds, Flags needed) {
    const Differentiation call(take_front(operands, equation.input_count), take_front(needed, equation.input_count));
    const Leaves tangent =
        path_and_tangent(equation.with(call.variables(), operands.back()), unpick(seeds, given)).second;
    return join(call.pull_back(tangent, take_front(operands, equation.state_count)), tangent);
  };
  const auto forward = [equation, given](Leaves operands, Leaves seeds, const Flags& /*needed*/) {
    const Differentiation call(take_front(operands, equation.input_count), given);
    const Leaves of_inputs = take_front(seeds, equation.input_count);
    const auto [path, tangent] = path_and_tangent(equation.with(call.variables(), operands.back()), of_inputs);
    return pick(call.pull_back(join(path, tangent), join(seeds, take_front(operands, equation.state_count))), given);
  };
  Leaves attached = with_both_rules(kSolve, results, join(inputs, cotangents), {times}, backward, forward);
  return unpick(attached, given);
}

}  // namespace

Leaves differentiable_path(const AdaptiveProblem& problem) {
  const Equation equation(problem);
  const Leaves inputs = join(problem.start, problem.field.captures);
  const bool may_need_rules = std::ranges::any_of(inputs, is_recorded);
  const AdaptiveProblem constant = equation.with(held_constant(inputs), problem.times);
  Leaves legs = Stepper(constant).run(may_need_rules);
  Leaves path = take_front(legs, equation.state_count);
  if (!may_need_rules) return path;

  // Each rule's operands are the inputs, the times, and the legs.
  const auto backward = [equation](Leaves operands, const Leaves& cotangents, const Flags& wanted) {
    const Leaves given = take_front(operands, equation.input_count);
    const Tensor times = take_front(operands, 1)[0];
    Leaves all = cotangents;
    for (std::size_t leaf = 0; leaf < equation.state_count; ++leaf) {
      if (!all[leaf].defined())
        all[leaf] = zeros(splice(given[leaf].shape(), 0, 0, {times.size()}), given[leaf].dtype());
    }
    return differentiable_adjoint(equation, given, times, operands, all, wanted);
  };
  const auto forward = [equation](Leaves operands, const Leaves& tangents, const Flags& /*wanted*/) {
    const Leaves given = take_front(operands, equation.input_count);
    return path_and_tangent(equation.with(given, operands[0]), tangents).second;
  };
  return with_both_rules(kSolve, path, inputs, join(Leaves{problem.times}, held_constant(legs)), backward, forward);
}

}  // namespace weft::detail
