#pragma once

// The running averages that rules keep. Each is written so that it compiles to fused multiply-adds.

#include <cmath>

#include "ops/elementwise/operands.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/optim/number.hpp"

namespace weft::detail {

/// decay average + (1 - decay) x.
inline Tensor running_mean(const Tensor& average, const Tensor& x, const optim::Number& decay) {
  return (x - average) * (1 - decay) + average;
}

/// decay average + (1 - decay) x^2.
inline Tensor running_square(const Tensor& average, const Tensor& x, const optim::Number& decay) {
  const Tensor fresh = x * (1 - decay) * x;
  return average * decay + fresh;
}

/// `x`, within +-`limit`, and 0 where it is subnormal. A moment that decays would stay subnormal for good, which slows
/// each step on many processors.
inline Tensor confined(const Tensor& x, const Operand& limit) { return arithmetic(Op::confine, x, limit); }

/// The largest number of the dtype of `x`, less a margin for rounding.
inline double nearly_largest(const Tensor& x) { return 0.99 * finfo(x.dtype()).max; }

/// `x`, or where it makes `squares` overflow, the largest value of its sign whose square does not. An infinite average
/// would stop a parameter for good, whereas the steps of an adaptive rule barely depend on the size of so large a
/// gradient.
inline Tensor within_squares(const Tensor& x, const Tensor& squares) {
  return where(squares > nearly_largest(x), copysign(std::sqrt(nearly_largest(x)), x), x);
}

/// The gradient, as `within_squares` leaves it for a `running_square`.
inline Tensor fitting_gradient(const Tensor& average, const Tensor& gradient, const optim::Number& decay) {
  return within_squares(gradient, running_square(average, gradient, decay));
}

/// Zeros like `parameter`, under each name.
inline Tree zero_state(const Tensor& parameter, std::initializer_list<std::string_view> names) {
  Tree state;
  for (const std::string_view name : names) state.set(name, zeros_like(parameter));
  return state;
}

}  // namespace weft::detail
