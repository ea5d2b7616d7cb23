#include "ode/time_shift.hpp"

#include "ops/building.hpp"
#include "solver/implicit.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

// At rest, and in a component that the steps do not resolve, the slope is mostly error. These limits tell: one of the
// miss over the slope, and one of the step's length times the rate at which the miss would grow or decay.
constexpr double kMostMiss = 0.1;
constexpr double kMostStiffness = 4;
/// In units of the state's rounding. Rounding that is fed into a stiff component would keep the steps short for ever.
constexpr double kLeastMiss = 8 * kMostStiffness;
/// In a jump, the state changes by its own size in less than this share of the span. Elsewhere nothing is to be gained.
constexpr double kJumpShare = 1e-3;

}  // namespace

TimeShift::TimeShift(const Differentiation& call, const VectorField& f, const PathPoint& start, const PathPoint& end,
                     const Tensor& length, const Tensor& span, const ode::SolveOptions& options)
    : state_(specs_of(start.y)) {
  const DType dtype = packing_dtype(state_);
  const Leaves shift = join(Leaves{ones_like(start.t), ones_like(end.t)}, start.slope, Leaves(f.captures.size()));
  const Tensor miss = packed(end.slope, dtype) - packed(or_zeros(call.push_forward(end.y, shift), end.y), dtype);

  const Differentiation nearby(held_constant(start.y));
  const Leaves slope = f.with(held_constant(f.captures))(without_gradient(start.t), nearby.variables());
  const Leaves change = or_zeros(nearby.push_forward(slope, unpacked(without_gradient(miss), state_)), slope);

  const FloatInfo limits = finfo(dtype);
  const double floor = std::max(options.atol, limits.smallest_normal) / std::max(options.rtol, limits.eps);
  const Tensor weights = 1 / without_gradient(floor + maximum(abs(packed(start.y, dtype)), abs(packed(end.y, dtype))));
  const auto size = [&](const Tensor& x) { return sqrt(sum(square(without_gradient(x) * weights))); };
  const Tensor along = without_gradient(packed(start.slope, dtype));
  const Tensor speed = size(along), missed = size(miss), step = abs(without_gradient(length)).to(dtype);
  const Tensor is_sound = isfinite(speed) && speed * abs(span) * kJumpShare > 1 && missed < kMostMiss * speed &&
                          step * missed > kLeastMiss * limits.eps &&
                          step * size(packed(change, dtype)) <= kMostStiffness * missed;
  to_shift_ = where(is_sound, along * square(weights / speed), 0);
  miss_ = where(is_sound, miss, 0);
}

Leaves TimeShift::forward(const Leaves& tangent) const {
  return unpacked(miss_ * sum(mul_or_zero(to_shift_, packed(tangent, miss_.dtype()))), state_);
}

Leaves TimeShift::backward(const Leaves& cotangent) const {
  return unpacked(to_shift_ * sum(mul_or_zero(miss_, packed(cotangent, miss_.dtype()))), state_);
}

}  // namespace weft::detail
