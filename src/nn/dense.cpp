#include "weft/nn/dense.hpp"

#include <cmath>

#include "nn/layer_error.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/random.hpp"

namespace weft::nn {

Tensor linear(const Tensor& x, const Tensor& weight) {
  if (weight.rank() != 2 || x.rank() == 0 || x.shape().back() != weight.shape().back()) {
    detail::fail("linear: the input has shape {} and the weight {}, but they must be [..., in] and [out, in].",
                 x.shape(), weight.shape());
  }
  return matmul(x, transpose(weight));
}

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) { return linear(x, weight) + bias; }

Dense::Dense(std::int64_t in, std::int64_t out, Activation activation, DenseOptions options)
    : in_(in), out_(out), activation_(std::move(activation)), options_(options) {
  if (in < 0 || out < 0) detail::fail("Dense: the sizes are {} and {}, but must not be negative.", in, out);
}

Variables Dense::init(const Tensor& key, DType dtype) const {
  const auto [weight_key, bias_key] = random::split<2>(key);
  const double bound = in_ > 0 ? 1 / std::sqrt(static_cast<double>(in_)) : 0;
  const auto draw = [&](const Tensor& own_key, const Shape& shape) {
    return random::uniform(own_key, shape, dtype) * (2 * bound) - bound;
  };
  Tree params{{"weight", draw(weight_key, {out_, in_})}};
  if (options_.bias) params.set("bias", draw(bias_key, {out_}));
  return {.params = params};
}

std::pair<Tensor, Tree> Dense::operator()(const Tensor& x, const Tree& params, const Tree& state) const {
  const auto refuse = [&](const std::string& cause) {
    throw detail::LayerError("", fmt::format("Dense {} -> {}", in_, out_), cause);
  };
  const auto parameter = [&](const char* name, const Shape& shape) {
    if (!params.contains(name))
      refuse(fmt::format("the parameter \"{}\" is missing. Pass the parameters from nn::setup.", name));
    Tensor value = params.at(name);
    if (value.shape() != shape) refuse(fmt::format("\"{}\" has shape {}, but must be {}.", name, value.shape(), shape));
    return value;
  };
  if (x.rank() == 0 || x.shape().back() != in_) {
    refuse(fmt::format("the input has shape {}, but its last axis must be {}.", x.shape(), in_));
  }
  const Tensor weight = parameter("weight", {out_, in_});
  if (result_type(x.dtype(), weight.dtype()) != weight.dtype()) {
    refuse(
        fmt::format("the input is {}, which would widen the {} parameters. Convert it with Tensor::to, or give "
                    "nn::setup that dtype.",
                    x.dtype(), weight.dtype()));
  }
  return {activation_(options_.bias ? linear(x, weight, parameter("bias", {out_})) : linear(x, weight)), state};
}

}  // namespace weft::nn
