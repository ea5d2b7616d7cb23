#pragma once

#include "weft/nn/init.hpp"

namespace weft::nn {

/// x weight^T + bias over the last axis of `x`. `weight` is [out, in].
Tensor linear(const Tensor& x, const Tensor& weight);
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

/// y[..., k] = a[..., :] weight[k] b[..., :] + bias[k]. `weight` is [out, in1, in2], and `bias` may be undefined.
Tensor bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias = {});

struct DenseOptions {
  bool bias = true;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

/// activation(x weight^T + bias).
///
/// Input: [..., in]. Output: [..., out]. State: none.
/// Parameters: `weight` [out, in] and `bias` [out], both uniform within 1 / sqrt(in) of zero, as in PyTorch.
struct Dense : Layer {
  Dense(std::int64_t in, std::int64_t out, const DenseOptions& options = {}) : Dense(in, out, Activation(), options) {}
  Dense(std::int64_t in, std::int64_t out, const Activation& activation, const DenseOptions& options = {});
};

/// activation(x * weight + bias).
///
/// Input and output: [..., shape...]. State: none.
/// Parameters: `weight` and `bias` [shape...], from `glorot_uniform` and zeros.
struct Scale : Layer {
  explicit Scale(const Axes& shape, const DenseOptions& options = {}) : Scale(shape, Activation(), options) {}
  Scale(const Axes& shape, const Activation& activation, const DenseOptions& options = {});
};

/// activation(bilinear(a, b, weight, bias)).
///
/// Input: ([..., in1], [..., in2]), or one tensor for both. Output: [..., out]. State: none.
/// Parameters: `weight` [out, in1, in2] and `bias` [out], both uniform within 1 / sqrt(in1) of zero.
struct Bilinear : Layer {
  Bilinear(std::int64_t in1, std::int64_t in2, std::int64_t out, const DenseOptions& options = {})
      : Bilinear(in1, in2, out, Activation(), options) {}
  Bilinear(std::int64_t in1, std::int64_t in2, std::int64_t out, const Activation& activation,
           const DenseOptions& options = {});
};

}  // namespace weft::nn
