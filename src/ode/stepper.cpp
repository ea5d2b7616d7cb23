#include "ode/stepper.hpp"

#include "ops/building.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::detail {

namespace {

/// What both loops carry. `before` and `bulge` are those of the last try, which between outputs is an accepted one.
struct Progression {
  StepperState state;
  PathPoint before;
  Leaves bulge;
  Tensor tries;
  WEFT_FIELDS(state, before, bulge, tries)
};

}  // namespace

Tensor nearest_row(const Tensor& x, const Tensor& index) {
  const Shape row = with_size(x.shape(), 0, 1);
  const Tensor indices = broadcast_to(clip(index, 0, x.shape()[0] - 1), row);
  return squeeze(apply(Op::gather, {beside(x, index.device()), indices}, OneAxis{0}), 0);
}

Tensor checked_number(const Tensor& holds, const Tensor& number, const char* message, std::int64_t limit) {
  return detail::required(holds, number, Check{message, limit});
}

Stepper::Stepper(const AdaptiveProblem& problem)
    : problem_(problem),
      end_(problem.times[-1]),
      direction_(where(end_ < problem.times[0], -1, ones_like(end_))),
      start_{problem.times[0], problem.start, problem.field(problem.times[0], problem.start)},
      sizer_(problem.options, problem.field, start_.t, end_ - start_.t, start_.y, start_.slope),
      first_{start_, sizer_.first()} {}

Tensor Stepper::is_before(const Tensor& a, const Tensor& b) const { return a * direction_ < b * direction_; }

Tensor Stepper::moved(const Tensor& t, const Tensor& size) const { return t + direction_ * size; }

Tensor Stepper::checked_start() const {
  return checked_number(
      all_finite(start_), zeros({}, DType::i64),
      problem_.field.blocks > 1
          ? "ode::solve: y0, the slope that f gives there, or the derivative of that holds a NaN or an infinity."
      : problem_.field.is_stiff() ? "ode::solve: y0, or the slope that f gives there, holds a NaN or an infinity. So "
                                    "it does if a singular mass gives a system of an index above 1."
                                  : "ode::solve: y0, or the slope that f gives there, holds a NaN or an infinity.");
}

Tensor Stepper::checked(const Attempt& attempt, const Tensor& number, const Tensor& has_steps_left) const {
  const bool has_tangents = problem_.field.blocks > 1;
  const Tensor can_step = !attempt.next.size.is_stuck();
  Tensor passed = checked_number(
      can_step || isfinite(attempt.ratio), number,
      has_tangents ? "ode::solve: on the way to times[{0}], even the smallest step gives a NaN or an infinity in the "
                     "solution or its derivative. One of them blows up there, or f has no derivative."
                   : "ode::solve: on the way to times[{0}], even the smallest step gives a NaN or an infinity. "
                     "The solution blows up there, or leaves the domain of f.");
  passed =
      checked_number(can_step, passed,
                     "ode::solve: on the way to times[{0}], the step size fell below the precision of the time. The "
                     "solution may blow up there. If not, use float64 or times nearer 0, or loosen the tolerances.");
  if (!has_tangents && problem_.field.is_stiff()) {
    return checked_number(
        has_steps_left, passed,
        "ode::solve: times[{0}] is not reached in max_steps = {1} steps from the time before it. Raise "
        "max_steps, or loosen the tolerances.",
        problem_.options.max_steps);
  }
  return checked_number(
      has_steps_left, passed,
      has_tangents ? "ode::solve: with its derivative, the solution does not reach times[{0}] in max_steps = {1} steps "
                     "from the time before it. Raise max_steps, or loosen the tolerances. A stiff problem needs "
                     "ode::Method::stiff."
                   : "ode::solve: times[{0}] is not reached in max_steps = {1} steps from the time before it. Raise "
                     "max_steps, or loosen the tolerances. If the problem is stiff, set .method = ode::Method::stiff.",
      problem_.options.max_steps);
}

Leaves Stepper::run(bool keeps_legs) const {
  const Progression first{first_, start_, or_zeros({}, start_.y), zeros({}, DType::i64)};
  const std::int64_t max_steps = problem_.options.max_steps;

  const auto reach_output = [&](LoopLeaves in) {
    const Tensor number = take_front(in.carries, 1)[0];
    const Tensor& target = in.scanned[0];
    Progression start = unflatten(first, in.carries);
    start.tries = first.tries;
    const auto try_step = [&](const Progression& now, const Tensor& tries) {
      const Attempt tried = attempt(now.state, number);
      const Tensor arrived = !is_before(tried.next.now.t, target);
      // A check that fails ends the loop, and no step is taken towards output 0.
      const Tensor passed = checked(tried, number, arrived || tries < max_steps);
      return std::pair{!arrived && passed != 0,
                       Progression{tried.next, tried.segment.start, tried.segment.bulge, tries}};
    };
    const Progression last = repeat_while(kSolve, is_before(start.state.now.t, target), start, max_steps, try_step);
    const Leaves y = PathSegment{last.before, last.state.now, last.bulge}.at(target);
    return join(Leaves{number + 1}, flatten(last), y, keeps_legs ? flatten(Leg{start.state, last.tries}) : Leaves());
  };
  const Leaves carries = join(Leaves{checked_start()}, flatten(first));
  Leaves stacks = run_loop(loop_kind(kSolve, problem_.times.size()), {carries, {problem_.times}}, reach_output);
  take_front(stacks, carries.size());
  return stacks;
}

Stepper::Attempt Stepper::attempt(const StepperState& state, const Tensor& number) const {
  const PathPoint& now = state.now;
  const Tensor reach = moved(now.t, state.size.length);
  const Tensor to = where(is_before(reach, end_), reach, end_);
  const AdaptiveStep step = AdaptiveStep::take(problem_.field, now, to);
  Tensor ratio = sizer_.error_ratio(step.error, now.y, step.segment.end.y);
  if (!step.inner_error.empty())
    ratio = maximum(ratio, sizer_.error_ratio(step.inner_error, now.y, step.segment.end.y));
  if (problem_.field.may_pulse && problem_.times.size() > 2)
    ratio = maximum(ratio, defect_ratio(step.segment, number, ratio <= 1));

  const auto [is_accepted, judged] = sizer_.judge(state.size, now.t, to, ratio);
  StepSize size = judged;
  if (problem_.field.may_pulse && problem_.field.blocks > 1) {
    std::array tangents{step.error, step.segment.end.y};
    for (Leaves& all : tangents) take_front(all, all.size() / problem_.field.blocks);
    size.length = minimum(size.length, sizer_.keeping_digits(abs(to - now.t), tangents[0], tangents[1]));
  }
  return {{either(is_accepted, step.segment.end, now), size}, step.segment, ratio, is_accepted};
}

Tensor Stepper::defect_ratio(const PathSegment& segment, const Tensor& number, const Tensor& is_wanted) const {
  const auto is_inside = [&](const Tensor& index) {
    return is_before(nearest_row(problem_.times, index), segment.end.t);
  };
  const auto check = [&](const std::pair<Tensor, Tensor>& now, const Tensor& /*steps*/) {
    const auto& [index, largest] = now;
    const Leaves defect = segment.defect(problem_.field, nearest_row(problem_.times, index));
    const Tensor ratio = maximum(largest, sizer_.error_ratio(defect, segment.start.y, segment.end.y));
    return std::pair{ratio <= 1 && is_inside(index + 1), std::pair{index + 1, ratio}};
  };
  return repeat_while(kSolve, is_wanted && is_inside(number), std::pair{number, zeros_like(end_)},
                      problem_.times.size(), check)
      .second;
}

}  // namespace weft::detail
