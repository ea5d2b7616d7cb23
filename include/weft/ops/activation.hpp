#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

// `tanh`, `sigmoid` and `softplus` are element-wise ops.

Tensor identity(const Tensor& x);
/// max(x, 0), with slope 0 at 0. NaN stays NaN.
Tensor relu(const Tensor& x);
/// x where it is positive, and slope * x elsewhere. The slope is 0.01 unless given.
Tensor leaky_relu(const Tensor& x);
Tensor leaky_relu(const Tensor& x, double slope);
/// x where it is positive, and exp(x) - 1 elsewhere.
Tensor elu(const Tensor& x);
/// x * sigmoid(x).
Tensor silu(const Tensor& x);
/// x times the standard normal distribution function.
Tensor gelu(const Tensor& x);
/// `gelu` by its tanh approximation.
Tensor gelu_tanh(const Tensor& x);

/// Over the last axis unless one is given. Where every element is -inf, `softmax` is 0 and `log_softmax` is -inf.
Tensor softmax(const Tensor& x);
Tensor softmax(const Tensor& x, std::int64_t axis);
Tensor log_softmax(const Tensor& x);
Tensor log_softmax(const Tensor& x, std::int64_t axis);

}  // namespace weft
