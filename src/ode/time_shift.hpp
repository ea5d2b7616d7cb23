#pragma once

// A solution that starts a little later is the same solution, shifted in time. So the derivative of the exact flow
// takes the slope at the start of a step to the slope at its end. That of a step misses it by about the tolerance.
//
// This matters where the solution jumps, as in a relaxation oscillation. A derivative is then almost all shift, and may
// be a million times what is left after the jump, but the miss would stay. So the part of a derivative that lies along
// the slope is moved exactly.

#include "ode/step.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail {

class TimeShift {
 public:
  /// For the step of `f` from `start` to `end`. The variables of `call` are both times, the start's state and the
  /// captures. The end's slope is the one that the next step starts with, and the states come from steps of at most
  /// `length`. `span` is the length of the whole solve.
  TimeShift(const Differentiation& call, const VectorField& f, const PathPoint& start, const PathPoint& end,
            const Tensor& length, const Tensor& span, const ode::SolveOptions& options);

  /// What the tangent of the end lacks, given that of the start.
  Leaves forward(const Leaves& tangent) const;
  /// What the cotangent of the start lacks, given that of the end.
  Leaves backward(const Leaves& cotangent) const;

 private:
  std::vector<Spec> state_;
  /// Its product with a packed tangent is the shift that is nearest to that tangent.
  Tensor to_shift_;
  Tensor miss_;
};

}  // namespace weft::detail
