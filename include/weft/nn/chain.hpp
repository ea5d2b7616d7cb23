#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

/// Applies its children in turn.
///
/// Parameters and state: each child's, under its position ("0", "1", ...) or the name it was given. A child that has
/// none has no entry.
class Chain {
  // An initializer list is what lets an overloaded name such as `tanh` be a child. Its elements are never Chains,
  // because compilers disagree on whether `Chain outer{inner}` would then nest or copy.
  struct Listed {
    template <class T>
      requires(!std::same_as<T, Chain> && std::convertible_to<T, Layer>)
    Listed(T child) : layer(std::move(child)) {}
    Listed(Tensor (*function)(const Tensor&)) : layer(function) {}
    Layer layer;
  };

 public:
  Chain() = default;
  Chain(std::initializer_list<Listed> children);
  template <class First, class Second, class... Rest>
    requires(std::convertible_to<const First&, Layer> && std::convertible_to<const Second&, Layer>)
  Chain(const First& first, const Second& second, const Rest&... rest)
      : Chain(std::vector<Layer>{Layer(first), Layer(second), Layer(rest)...}) {}
  explicit Chain(const std::vector<Layer>& children);
  /// Names must be distinct, not empty, and without dots.
  static Chain named(std::vector<std::pair<std::string, Layer>> children);

  Variables init(const Tensor& key, DType dtype) const;
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& params, const Tree& state) const;

 private:
  std::vector<std::pair<std::string, Layer>> children_;
};

}  // namespace weft::nn
