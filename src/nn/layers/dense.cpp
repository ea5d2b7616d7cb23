#include "weft/nn/dense.hpp"

#include "core/shapes.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/building.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::fail;
using detail::LayerCall;
using detail::or_else;

Tensor linear(const Tensor& x, const Tensor& weight) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape().back() != weight.shape().back()) {
    fail("linear: the input has shape {} and the weight {}, but they must be [..., in] and [out, in].", x.shape(),
         weight.shape());
  }
  return matmul(x, transpose(weight));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (!bias.defined()) return linear(x, weight);
  const Tensor y = linear(detail::widened(x), detail::widened(weight)) + bias;
  return y.to(result_type(result_type(x.dtype(), weight.dtype()), bias.dtype()));
}

Tensor bilinear(const Tensor& a, const Tensor& b, const Tensor& weight, const Tensor& bias) {
  if (weight.rank() != 3 || a.rank() == 0 || a.size(-1) != weight.size(1) ||
      b.shape() != detail::with_size(a.shape(), a.rank() - 1, weight.size(2))) {
    fail("bilinear: the shapes are {}, {} and {}, but must be [..., in1], [..., in2] and [out, in1, in2].", a.shape(),
         b.shape(), weight.shape());
  }
  const DType dtype = result_type(result_type(a.dtype(), b.dtype()), weight.dtype());
  Tensor y = sum(tensordot(detail::widened(b), detail::widened(weight), -1, 2) * expand_dims(a, -2), -1);
  if (bias.defined()) y += bias;
  const DType result = bias.defined() ? result_type(dtype, bias.dtype()) : dtype;
  return is_half(result) ? y.to(result) : y;
}

namespace {

/// A layer with a weight, perhaps a bias, and an activation.
Blueprint affine(const std::string& description, const Activation& activation, const DenseOptions& options,
                 detail::VariableSlot weight, detail::VariableSlot bias, const Blueprint::Body& body) {
  for (const std::int64_t size : weight.shape) {
    if (size < 0) fail("{}: the size {} is negative.", description, size);
  }
  weight.init = or_else(options.init_weight, weight.init);
  bias.init = or_else(options.init_bias, bias.init);
  Blueprint layer{detail::with_activation(description, activation), {.bias = options.bias}, {std::move(weight)}};
  if (options.bias) layer.parameters.push_back(std::move(bias));
  layer.body = [=](LayerCall& call, const Tree& x) { return activation(body(call, x).at("")); };
  return layer;
}

Blueprint dense(std::int64_t in, std::int64_t out, const Activation& activation, const DenseOptions& options) {
  const Initialiser usual = detail::within_inverse_root(in);
  return affine(fmt::format("Dense {} -> {}", in, out), activation, options, {"weight", {out, in}, usual},
                {"bias", {out}, usual}, detail::on_tensor([in](LayerCall& call, const Tensor& x) {
                  detail::require_last_axes(x, {in});
                  return linear(x, call.parameter("weight"), call.parameter("bias"));
                }));
}

Blueprint scale(const Shape& shape, const Activation& activation, const DenseOptions& options) {
  return affine(fmt::format("Scale {}", shape), activation, options, {"weight", shape, init::glorot_uniform},
                {"bias", shape, init::zeros}, detail::on_tensor([](LayerCall& call, const Tensor& x) {
                  const Tensor y = x * call.parameter("weight");
                  return call.layer.traits.bias ? y + call.parameter("bias") : y;
                }));
}

Tree apply_bilinear(LayerCall& call, const Tree& x) {
  const std::span<const Tree::Child> pair = x.children();
  if (!x.is_tensor() && pair.size() != 2) fail("it takes one tensor or two, but got {}.", pair.size());
  const auto input = [&](std::size_t position) {
    return detail::one_tensor(x.is_tensor() ? x : pair[position].second);
  };
  return bilinear(input(0), input(1), call.parameter("weight"), call.parameter("bias"));
}

}  // namespace

Dense::Dense(std::int64_t in, std::int64_t out, const Activation& activation, const DenseOptions& options)
    : Layer(dense(in, out, activation, options)) {}

Scale::Scale(const Axes& shape, const Activation& activation, const DenseOptions& options)
    : Layer(scale(detail::shape_of(shape), activation, options)) {}

Bilinear::Bilinear(std::int64_t in1, std::int64_t in2, std::int64_t out, const Activation& activation,
                   const DenseOptions& options)
    : Layer(affine(fmt::format("Bilinear {}, {} -> {}", in1, in2, out), activation, options,
                   {"weight", {out, in1, in2}, detail::within_inverse_root(in1)},
                   {"bias", {out}, detail::within_inverse_root(in1)}, apply_bilinear)) {}

}  // namespace weft::nn
