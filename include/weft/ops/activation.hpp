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
/// `leaky_relu` with a slope drawn for each element from [lower, upper), by default 1/8 and 1/3. Without a key, as in
/// evaluation, the slope is the mean of those two.
Tensor rrelu(const Tensor& x);
Tensor rrelu(const Tensor& x, const Tensor& key);
Tensor rrelu(const Tensor& x, const Tensor& key, double lower, double upper);
/// x where it is above the threshold, and 0 elsewhere. The threshold is 1 unless given.
Tensor threshold_relu(const Tensor& x);
Tensor threshold_relu(const Tensor& x, double threshold);

/// x where it is positive, and alpha (exp(x) - 1) elsewhere. Here and in `celu`, alpha is 1 unless given.
Tensor elu(const Tensor& x);
Tensor elu(const Tensor& x, double alpha);
/// x where it is positive, and alpha (exp(x / alpha) - 1) elsewhere.
Tensor celu(const Tensor& x);
Tensor celu(const Tensor& x, double alpha);
/// 1.0507 elu(x, 1.6733), which keeps a mean of 0 and a variance of 1.
Tensor selu(const Tensor& x);

/// x * sigmoid(x), under both of its names.
Tensor silu(const Tensor& x);
Tensor swish(const Tensor& x);
/// x times the standard normal distribution function.
Tensor gelu(const Tensor& x);
/// `gelu` by its tanh approximation, and as x * sigmoid(1.702 x).
Tensor gelu_tanh(const Tensor& x);
Tensor gelu_sigmoid(const Tensor& x);
/// x * tanh(softplus(x)).
Tensor mish(const Tensor& x);
/// x * tanh(x).
Tensor lisht(const Tensor& x);
/// x - tanh(x).
Tensor tanhshrink(const Tensor& x);
/// x / (1 + |x|).
Tensor softsign(const Tensor& x);
/// log(sigmoid(x)) and log(cosh(x)), without overflow.
Tensor logsigmoid(const Tensor& x);
Tensor logcosh(const Tensor& x);

// At a kink, these have the slope of the flat side.

/// x, held within [low, high], by default -1 and 1.
Tensor hardtanh(const Tensor& x);
Tensor hardtanh(const Tensor& x, double low, double high);
/// hardtanh(x, 0, 6).
Tensor relu6(const Tensor& x);
/// relu6(x + 3) / 6.
Tensor hardsigmoid(const Tensor& x);
/// x * hardsigmoid(x).
Tensor hardswish(const Tensor& x);
/// x, moved towards 0 by at most `lambda`, which is 0.5 unless given.
Tensor softshrink(const Tensor& x);
Tensor softshrink(const Tensor& x, double lambda);

/// The first half of an axis, the last unless given, times the sigmoid of its second half.
Tensor glu(const Tensor& x);
Tensor glu(const Tensor& x, std::int64_t axis);

/// Over the last axis unless one is given. Where every element is -inf, `softmax` is 0 and `log_softmax` is -inf.
Tensor softmax(const Tensor& x);
Tensor softmax(const Tensor& x, std::int64_t axis);
Tensor log_softmax(const Tensor& x);
Tensor log_softmax(const Tensor& x, std::int64_t axis);

}  // namespace weft
