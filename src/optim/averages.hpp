#pragma once

// The running averages that rules keep. Each is written so that it compiles to fused multiply-adds.

#include "weft/ops/creation.hpp"
#include "weft/optim/number.hpp"

namespace weft::detail {

/// decay average + (1 - decay) x.
inline Tensor running_mean(const Tensor& average, const Tensor& x, const optim::Number& decay) {
  return (x - average) * (1 - decay) + average;
}

/// decay average + (1 - decay) x^2.
inline Tensor running_square(const Tensor& average, const Tensor& x, const optim::Number& decay) {
  const Tensor fresh = square(x) * (1 - decay);
  return average * decay + fresh;
}

/// Zeros like `parameter`, under each name.
inline Tree zero_state(const Tensor& parameter, std::initializer_list<std::string_view> names) {
  Tree state;
  for (const std::string_view name : names) state.set(name, zeros_like(parameter));
  return state;
}

}  // namespace weft::detail
