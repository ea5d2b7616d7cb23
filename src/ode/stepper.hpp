#pragma once

// A loop over the output times, around a loop that tries steps until one has passed that time. The output is
// interpolated in that step. No derivative passes through any of this: see derivatives.cpp.

#include "ode/step_size.hpp"
#include "ode/tsit5.hpp"
#include "transform/control/loop.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

inline constexpr const char* kSolve = "ode::solve";

/// All that an adaptive solve depends on.
struct AdaptiveProblem {
  VectorField field;
  Leaves start;
  Tensor times;
  ode::SolveOptions options;
};

struct StepperState {
  PathPoint now;
  StepSize size;
  WEFT_FIELDS(now, size)
};

/// How the solver reached one output time, which is enough to take those steps again.
struct Leg {
  StepperState start;
  Tensor tries;
  WEFT_FIELDS(start, tries)
};

class Stepper {
 public:
  explicit Stepper(const AdaptiveProblem& problem);

  /// The leaves of the solution at each time, and then with `keeps_legs` those of a Leg for each.
  Leaves run(bool keeps_legs) const;

  struct Attempt {
    StepperState next;
    PathSegment segment;
    /// Of the error to the tolerance.
    Tensor ratio;
    Tensor is_accepted;
  };
  /// Tries one step. `number` is that of the first output time that has not been reached.
  Attempt attempt(const StepperState& state, const Tensor& number) const;

  const StepperState& first() const { return first_; }
  const StepSizer& sizer() const { return sizer_; }
  Tensor is_before(const Tensor& a, const Tensor& b) const;
  /// `t`, moved by `size` in the direction of the times.
  Tensor moved(const Tensor& t, const Tensor& size) const;

 private:
  /// The largest ratio of a defect to the tolerance, at the output times inside a step.
  Tensor defect_ratio(const PathSegment& segment, const Tensor& number, const Tensor& is_wanted) const;

  const AdaptiveProblem& problem_;
  Tensor end_;
  Tensor direction_;
  PathPoint start_;
  StepSizer sizer_;
  StepperState first_;
};

/// The slice of `x` at `index` on its first axis. An index out of range gives the nearest one.
Tensor nearest_row(const Tensor& x, const Tensor& index);

/// Takes steps of `body`, which gives (whether to go on, the next state), for as long as that holds.
template <class State, class Body>
State repeat_while(const Tensor& goes_on, const State& start, std::int64_t most_steps, Body body) {
  const Leaves carries = join(Leaves{goes_on, zeros({}, DType::i64)}, flatten(start));
  Leaves last = run_loop(loop_kind(kSolve, most_steps, Limit::condition), {carries}, [&](LoopLeaves in) {
    const Tensor steps = take_front(in.carries, 2)[1] + 1;
    const auto [again, next] = body(unflatten(start, in.carries), steps);
    return join(Leaves{again, steps}, flatten(next));
  });
  take_front(last, 2);
  return unflatten(start, last);
}

/// `number`, which must be used for the check to run. Where the check fails it is 0.
Tensor checked_number(const Tensor& holds, const Tensor& number, const char* message, std::int64_t limit = 0);

}  // namespace weft::detail
