#include "weft/nn/layer.hpp"

#include "core/fail.hpp"

namespace weft::nn {

namespace {

struct FunctionLayer {
  Activation function;

  static Variables init(const Tensor& /*key*/, DType /*dtype*/) { return {}; }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& /*params*/, const Tree& state) const {
    return {function(x), state};
  }
};

}  // namespace

Layer::Layer(Activation function) : Layer(FunctionLayer{std::move(function)}) {}

Variables setup(const Tensor& key, const Layer& model, SetupOptions options) {
  if (!is_floating(options.dtype)) detail::fail("nn::setup: parameters must be floating, not {}.", options.dtype);
  return model.init(key, options.dtype);
}

}  // namespace weft::nn
