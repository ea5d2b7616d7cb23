#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

/// x weight^T + bias over the last axis of `x`. `weight` is [out, in].
Tensor linear(const Tensor& x, const Tensor& weight);
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias);

struct DenseOptions {
  bool bias = true;
};

/// activation(x weight^T + bias).
///
/// Input: [..., in]. Output: [..., out]. State: none.
/// Parameters: `weight` [out, in] and `bias` [out], both uniform within 1 / sqrt(in) of zero, as in PyTorch.
class Dense {
 public:
  Dense(std::int64_t in, std::int64_t out, DenseOptions options = {}) : Dense(in, out, Activation(), options) {}
  Dense(std::int64_t in, std::int64_t out, Activation activation, DenseOptions options = {});

  Variables init(const Tensor& key, DType dtype) const;
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& params, const Tree& state) const;

 private:
  std::int64_t in_;
  std::int64_t out_;
  Activation activation_;
  DenseOptions options_;
};

}  // namespace weft::nn
