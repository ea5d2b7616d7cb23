#pragma once
// A layer written in place, as named children and a function that calls them.

#include "weft/nn/init.hpp"

namespace weft {

namespace detail {
class LayerCall;
}  // namespace detail

namespace nn {

/// Calls the children of a `compact` layer, each with its own parameters, and keeps their next states.
class Children {
 public:
  explicit Children(detail::LayerCall& call) : call_(call) {}

  Tensor operator()(std::string_view name, const Tensor& x);
  /// The value of a Parameter or a Buffer.
  Tensor operator()(std::string_view name);
  Tree apply(std::string_view name, const Tree& x);

 private:
  detail::LayerCall& call_;
};

/// A child that is one trainable tensor, whose path is the child's name.
struct Parameter : Layer {
  explicit Parameter(const Shape& shape, const Initialiser& initialiser = init::zeros);
};

/// A child that is one tensor of the state. Calling it with a tensor stores that.
struct Buffer : Layer {
  explicit Buffer(const Shape& shape, const Initialiser& initialiser = init::zeros);
};

Layer compact(NamedLayers children, const std::function<Tensor(Children&, const Tensor&)>& body);
/// The same, for several inputs or outputs.
Layer compact_tree(NamedLayers children, const std::function<Tree(Children&, const Tree&)>& body);

}  // namespace nn
}  // namespace weft
