#pragma once

#include <functional>

#include "weft/tree/traits.hpp"

namespace weft::nn {

/// What a layer needs besides its input. Optimisers change `params`; the layer itself gives its next `state`.
struct Variables {
  Tree params{};
  Tree state{};
  WEFT_FIELDS(params, state)
};

/// A layer is an immutable, copyable description with `init` and a call.
template <class T>
concept LayerType = std::copy_constructible<T> && requires(const T& layer, const Tensor& x, const Tree& tree) {
  { layer.init(x, DType::f32) } -> std::convertible_to<Variables>;
  { layer(x, tree, tree) } -> std::convertible_to<std::pair<Tensor, Tree>>;
};

template <class F>
concept TensorFunction = std::is_invocable_r_v<Tensor, const F&, const Tensor&>;

/// Any function from a tensor to a tensor. It also picks the right one from an overloaded name such as `tanh`.
class Activation {
 public:
  /// The identity.
  Activation() = default;
  Activation(Tensor (*function)(const Tensor&)) : function_(function) {}
  template <class F>
    requires(std::is_class_v<F> && !std::same_as<F, Activation> && TensorFunction<F>)
  Activation(F function) : function_(std::move(function)) {}

  Tensor operator()(const Tensor& x) const { return function_ ? function_(x) : x; }

 private:
  std::function<Tensor(const Tensor&)> function_;
};

/// Holds any layer, or a function as a layer without parameters.
class Layer {
 public:
  template <class T>
    requires(!std::same_as<T, Layer> && LayerType<T>)
  Layer(T layer) : held_(std::make_shared<Holder<T>>(std::move(layer))) {}
  Layer(Activation function);
  Layer(Tensor (*function)(const Tensor&)) : Layer(Activation(function)) {}
  template <class F>
    requires(std::is_class_v<F> && TensorFunction<F>)
  Layer(F function) : Layer(Activation(std::move(function))) {}

  Variables init(const Tensor& key, DType dtype) const { return held_->init(key, dtype); }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& params, const Tree& state) const {
    return held_->call(x, params, state);
  }

 private:
  struct Interface {
    virtual ~Interface() = default;
    virtual Variables init(const Tensor& key, DType dtype) const = 0;
    virtual std::pair<Tensor, Tree> call(const Tensor& x, const Tree& params, const Tree& state) const = 0;
  };

  template <class T>
  struct Holder final : Interface {
    explicit Holder(T held) : layer(std::move(held)) {}
    Variables init(const Tensor& key, DType dtype) const override { return layer.init(key, dtype); }
    std::pair<Tensor, Tree> call(const Tensor& x, const Tree& params, const Tree& state) const override {
      return layer(x, params, state);
    }
    T layer;
  };

  std::shared_ptr<const Interface> held_;
};

struct SetupOptions {
  DType dtype = DType::f32;
};

/// Draws a model's parameters and initial state from `key`.
Variables setup(const Tensor& key, const Layer& model, SetupOptions options = {});

}  // namespace weft::nn
