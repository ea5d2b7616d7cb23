// Goes back over the solver's steps, and pulls the cotangents through each. It also pulls them through the step's
// estimate of its error, which gives an estimate of the gradient's. Where that is too large, the step is cut into
// shorter ones. So a solution that barely moves, and allows long steps, still has an accurate gradient.

#include "ode/adjoint.hpp"

#include "ode/rosenbrock.hpp"
#include "ode/time_shift.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

namespace {

/// How far the estimated error may exceed the tolerance, on a `share` of one of the solution's steps. The estimate is
/// of the method of order 4, and the gradient is that of the one of order 5, which is far better on steps that resolve
/// the equation. The solution's own steps mostly do, unless the tolerance is loose or they have to be cut much.
Tensor adjoint_margin(const Tensor& share, const ode::SolveOptions& options) {
  const double tolerance = std::max(options.rtol, options.atol);
  return maximum(square(share) * std::min(1e-3 / tolerance, 100.0), std::min(2e-4 / tolerance, 4.0));
}

/// On a step that spans several periods of a forcing, the estimate is a random number, and may be small by chance. So
/// where the field may pulse, the steps start short, and grow no faster than this.
constexpr double kMostGrowth = 2;

/// Of an output's defect in a step's total. Equal pulses must not cancel, whatever their signs.
Tensor defect_weight(const Tensor& output, DType dtype) {
  return (remainder(output * 61, 97).to(dtype) / 97 + 1) * where(remainder(output, 2) == 0, 1, -1).to(dtype);
}

struct AdjointState {
  Tensor t;
  /// The last output whose cotangent has not been taken in.
  Tensor output;
  /// The cotangent of the solution at `t`, and the totals so far for the captures.
  Leaves of_state, of_captures;
  StepSize size;
  /// Of the solution at `t`, for the stiff method alone. It is zero before the first step.
  Leaves slope;
  WEFT_FIELDS(t, output, of_state, of_captures, size, slope)
};

/// What the outputs inside a step add up to.
struct OutputTotals {
  Tensor output;
  Leaves cotangent;
  /// The cotangents of a PathSegment's moving parts.
  Leaves of_segment;
  /// The same for the defects at the outputs, and then those of the captures. None unless the field may pulse.
  Leaves of_defects;
  WEFT_FIELDS(output, cotangent, of_segment, of_defects)
};

Leaves moving_parts(const PathSegment& segment) {
  return join(segment.start.y, segment.start.slope, segment.end.y, segment.end.slope, segment.bulge);
}

/// Takes the parts from the front of `parts`.
PathSegment with_moving_parts(PathSegment segment, Leaves& parts) {
  for (Leaves* part : {&segment.start.y, &segment.start.slope, &segment.end.y, &segment.end.slope, &segment.bulge}) {
    *part = take_front(parts, part->size());
  }
  return segment;
}

/// An undefined term is zero.
Leaves plus(Leaves totals, const Leaves& terms) {
  for (std::size_t index = 0; index < totals.size(); ++index) {
    if (terms[index].defined()) totals[index] += terms[index];
  }
  return totals;
}

class Adjoint {
 public:
  Adjoint(const AdaptiveProblem& problem, const Leaves& path_cotangents, const Flags& wanted)
      : problem_(problem),
        stepper_(problem),
        cotangents_(path_cotangents),
        wanted_(wanted),
        checks_outputs_(problem.field.may_pulse && problem.times.size() > 2) {}

  Leaves run(const Leaves& legs) const {
    const Tensor& times = problem_.times;
    const AdjointState last{times[-1],
                            scalar(times.size() - 1),
                            or_zeros({}, problem_.start),
                            or_zeros({}, pick(problem_.field.captures, wanted_)),
                            StepSize::of(first_length()),
                            problem_.field.is_stiff() ? or_zeros({}, problem_.start) : Leaves()};
    const Leg like{stepper_.first(), Tensor()};
    const auto back_over_leg = [&](LoopLeaves in) {
      const Tensor number = take_front(in.carries, 1)[0];
      return join(Leaves{number - 1},
                  flatten(through_leg(unflatten(last, in.carries), unflatten(like, in.scanned), number)));
    };
    Leaves results = run_loop(loop_kind(kSolve, times.size(), Limit::length, true),
                              {join(Leaves{last.output}, flatten(last)), legs}, back_over_leg);
    take_front(results, 1);
    AdjointState first = unflatten(last, results);

    // The outputs at the first time are the start itself.
    for (std::size_t leaf = 0; leaf < cotangents_.size(); ++leaf) {
      const Tensor& all = cotangents_[leaf];
      first.of_state[leaf] +=
          sum(where(reshape(times == times[0], reduced_shape(all.shape(), ~all_axes(1))), all, 0), 0);
    }
    return join(first.of_state, first.of_captures);
  }

 private:
  Tensor first_length() const {
    if (!problem_.field.may_pulse) return abs(problem_.times[-1] - problem_.times[0]);
    return maximum(stepper_.sizer().cautious_length(), 100 * StepSizer::smallest(problem_.times[-1]));
  }

  /// Takes the leg's steps again, to learn where each began, and goes back to each of those points in turn.
  AdjointState through_leg(const AdjointState& state, const Leg& leg, const Tensor& number) const {
    const std::int64_t most = problem_.options.max_steps;
    const Leaves carries = flatten(leg.start);
    Leaves points =
        run_loop(loop_kind(kSolve, most, Limit::count), {carries, {}, {}, {leg.tries}}, [&](const LoopLeaves& in) {
          const StepperState before = unflatten(leg.start, in.carries);
          return join(flatten(stepper_.attempt(before, number).next), Leaves{before.now.t}, before.now.y);
        });
    take_front(points, carries.size());
    const auto back_to_point = [&](LoopLeaves in) {
      const Tensor t = take_front(in.scanned, 1)[0];
      return flatten(back_to(unflatten(state, in.carries), t, in.scanned, number));
    };
    return unflatten(state, run_loop(loop_kind(kSolve, most, Limit::count, true),
                                     {flatten(state), points, {}, {leg.tries}}, back_to_point));
  }

  /// To the point (t, y) of the solution, which is at most one of its steps before the state.
  AdjointState back_to(const AdjointState& start, const Tensor& t, const Leaves& y, const Tensor& number) const {
    const std::int64_t most = problem_.options.max_steps;
    const auto try_step = [&](const AdjointState& state, const Tensor& tries) {
      // Equal pieces leave no sliver, and one that is a little too long is still likely to pass. A rejected
      // step shrinks by more than that allowance, so it is never tried again.
      const Tensor rest = abs(state.t - t);
      const Tensor pieces = ceil(rest / state.size.length - 0.1);
      const Tensor from = where(pieces > 1, stepper_.moved(state.t, -rest / pieces), t);
      const auto [next, ratio] = attempt(state, from, pieces > 1, t, y, start.t);

      const Tensor arrived = !stepper_.is_before(t, next.t);
      const Tensor can_step = !next.size.is_stuck();
      Tensor passed = checked_number(can_step, number,
                                     "ode::solve: on the way back from times[{0}], even the smallest step gives no "
                                     "accurate gradient. The gradient blows up there, or f has no derivative.");
      passed =
          checked_number(arrived || tries < most, passed,
                         "ode::solve: on the way back from times[{0}], the gradient needs more than max_steps = {1} "
                         "steps for one of the solution's. Raise max_steps, or loosen the tolerances.",
                         most);
      return std::pair{!arrived && passed != 0, next};
    };
    return repeat_while(kSolve, stepper_.is_before(t, start.t), start, most, try_step);
  }

  /// Tries to go back to `from`, within the solution's step from (t, y) to the time `end`. Returns the next state, and
  /// the ratio of the error to the tolerance.
  std::pair<AdjointState, Tensor> attempt(const AdjointState& state, const Tensor& from, const Tensor& is_cut,
                                          const Tensor& t, const Leaves& y, const Tensor& end) const {
    const VectorField& f = problem_.field;
    const Leaves start =
        run_loop(loop_kind(kSolve, 1, Limit::count), {y, {}, {}, {is_cut.to(DType::i64)}}, [&](const LoopLeaves& in) {
          return AdaptiveStep::take(f, {t, in.carries, f(t, in.carries)}, from).segment.end.y;
        });

    const Flags active = join(Flags(2, false), Flags(y.size(), true), wanted_);
    const Differentiation call(join(Leaves{from, state.t}, start, f.captures),
                               join(Flags(2, f.is_stiff()), Flags(y.size(), true), wanted_));
    Leaves captures = call.variables();
    const Leaves times = take_front(captures, 2);
    const Leaves own = take_front(captures, y.size());
    const VectorField field = f.with(captures);
    const AdaptiveStep step = AdaptiveStep::take(field, {times[0], own, field(times[0], own)}, times[1]);
    call.close();
    const OutputTotals outputs = take_in_outputs(state, step.segment);
    const Leaves parts = moving_parts(step.segment);
    const auto pull_back = [&](const Leaves& values, const Leaves& cotangents) {
      return pick(or_zeros(call.pull_back(values, cotangents), call.variables()), active);
    };

    Leaves of_captures = pull_back(join(step.segment.end.y, parts), join(state.of_state, outputs.of_segment));
    Leaves of_state = take_front(of_captures, y.size());
    const Leaves slope = f.is_stiff() ? f(from, start) : Leaves();
    if (f.is_stiff()) {
      const TimeShift shift(call, f, {from, start, slope}, {state.t, step.segment.end.y, state.slope}, end - t,
                            problem_.times[-1] - problem_.times[0], problem_.options);
      of_state = plus(of_state, shift.backward(state.of_state));
    }
    of_captures = plus(state.of_captures, of_captures);

    const Leaves weights = plus(state.of_state, outputs.cotangent);
    Leaves defects = outputs.of_defects;
    for (Tensor& total : defects)
      total = scaled_by(rsqrt(maximum(state.output - outputs.output, 1).to(t.dtype())), total);
    const Leaves defects_of_parts = take_front(defects, checks_outputs_ ? parts.size() : 0);
    Leaves errors = pull_back(join(step.error, checks_outputs_ ? parts : Leaves()), join(weights, defects_of_parts));
    Leaves state_errors = take_front(errors, y.size());
    // An error in a fast component dies away over the steps that are left. That a component decays, and does not
    // oscillate, shows only on steps that resolve it. So the cotangents that outputs have just added count in full.
    if (f.is_stiff()) {
      Leaves slow = slow_part(f, from, state.t - from, start, state_errors);
      const Leaves fresh = pull_back(step.error, outputs.cotangent);
      for (std::size_t leaf = 0; leaf < y.size(); ++leaf)
        slow[leaf] = where(abs(fresh[leaf]) > abs(slow[leaf]), fresh[leaf], slow[leaf]);
      state_errors = either(from == problem_.times[0], state_errors, slow);
    }
    if (checks_outputs_) errors = plus(errors, defects);

    const StepSizer& sizer = stepper_.sizer();
    Tensor ratio = sizer.error_ratio(state_errors, weights, of_state);
    // A slope may be infinite at the very start, as that of sqrt(y) at 0 is, and leave the captures' gradients finite.
    ratio = where(from == problem_.times[0] && !isfinite(ratio), 0, ratio);
    for (std::size_t index = 0; index < errors.size(); ++index) {
      ratio = maximum(ratio, sizer.block_ratio({errors[index]}, {state.of_captures[index]}, {of_captures[index]}));
    }
    const auto [is_accepted, judged] =
        sizer.judge(state.size, state.t, from, ratio / adjoint_margin((state.t - from) / (end - t), problem_.options));
    StepSize size = judged;
    // A piece that was short only because the solution's step ended says nothing against the length so far.
    const Tensor length = abs(state.t - from);
    const Tensor most =
        f.may_pulse ? minimum(length * kMostGrowth, sizer.keeping_digits(length, errors, of_captures)) : length * 8;
    size.length = where(judged.length > most, maximum(most, state.size.length), judged.length);
    AdjointState next =
        either(is_accepted, AdjointState{from, outputs.output, of_state, of_captures, size, slope}, state);
    next.size = size;
    return {next, ratio};
  }

  /// Pulls the cotangents of the outputs inside a step through its interpolant.
  OutputTotals take_in_outputs(const AdjointState& state, const PathSegment& segment) const {
    const auto is_inside = [&](const Tensor& output) {
      return stepper_.is_before(segment.start.t, nearest_row(problem_.times, output));
    };
    const Leaves parts = moving_parts(segment);
    const Leaves& captures = problem_.field.captures;
    const Flags active = join(Flags(parts.size(), true), wanted_);

    const auto take_in = [&](const OutputTotals& totals, const Tensor& /*steps*/) {
      const Tensor t = nearest_row(problem_.times, totals.output);
      Leaves cotangent;
      for (const Tensor& all : cotangents_) cotangent.push_back(nearest_row(all, totals.output));

      const Differentiation call(join(parts, captures), active);
      Leaves variables = call.variables();
      const PathSegment own = with_moving_parts(segment, variables);
      const Leaves y = own.at(t);
      const Leaves defect = checks_outputs_ ? own.defect(problem_.field.with(variables), t) : Leaves();
      OutputTotals next{totals.output - 1,
                        plus(totals.cotangent, cotangent),
                        plus(totals.of_segment, call.pull_back(y, cotangent)),
                        {}};
      if (checks_outputs_) {
        Leaves weights = plus(state.of_state, next.cotangent);
        for (Tensor& weight : weights) weight = scaled_by(defect_weight(totals.output, t.dtype()), weight);
        next.of_defects = plus(totals.of_defects, pick(call.pull_back(defect, weights), active));
      }
      return std::pair{is_inside(next.output), next};
    };
    const OutputTotals none{state.output, or_zeros({}, state.of_state), or_zeros({}, parts),
                            checks_outputs_ ? or_zeros({}, pick(join(parts, captures), active)) : Leaves()};
    return repeat_while(kSolve, is_inside(state.output), none, problem_.times.size(), take_in);
  }

  const AdaptiveProblem& problem_;
  Stepper stepper_;
  const Leaves& cotangents_;
  const Flags& wanted_;
  bool checks_outputs_;
};

}  // namespace

Leaves solve_adjoint(const AdaptiveProblem& problem, const Leaves& legs, const Leaves& path_cotangents,
                     const Flags& wanted) {
  return Adjoint(problem, path_cotangents, wanted).run(legs);
}

}  // namespace weft::detail
