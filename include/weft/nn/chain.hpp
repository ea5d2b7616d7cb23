#pragma once

#include "weft/nn/layer.hpp"

namespace weft::nn {

/// Applies its children in turn.
///
/// Parameters and state: each child's, under its position ("0", "1", ...) or the name it was given. A child that has
/// none has no entry.
class Chain : public Layer {
  // An initializer list is what lets an overloaded name such as `tanh` be a child.
  struct Listed {
    template <std::convertible_to<Layer> T>
    Listed(T child) : layer(std::move(child)), is_chain(std::same_as<T, Chain>) {}
    Listed(Tensor (*function)(const Tensor&)) : layer(function) {}
    Layer layer;
    bool is_chain = false;
  };

 public:
  Chain();
  /// `Chain outer{inner}` is a copy, with every compiler.
  Chain(std::initializer_list<Listed> children);
  template <class First, class Second, class... Rest>
    requires(std::convertible_to<const First&, Layer> && std::convertible_to<const Second&, Layer>)
  Chain(const First& first, const Second& second, const Rest&... rest)
      : Chain(std::vector<Layer>{Layer(first), Layer(second), Layer(rest)...}) {}
  explicit Chain(const std::vector<Layer>& children);

  /// Names must be distinct, not empty, and without dots.
  static Chain named(NamedLayers children);

  std::int64_t size() const { return std::ssize(children()); }
  /// A negative position counts from the end.
  Layer operator[](std::int64_t position) const;
  Layer operator[](std::string_view name) const;
  /// The children in [start, stop), as Python counts them. They keep their names, so the slice runs on the parameters
  /// and the state of the whole.
  Chain slice(std::int64_t start, std::int64_t stop) const;

 private:
  explicit Chain(detail::Blueprint&& blueprint);
};

}  // namespace weft::nn
