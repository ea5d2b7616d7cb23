#pragma once

// The tape style: mark tensors as variables, compute with them, and ask any result for its gradients.

#include <unordered_map>

#include "weft/tree/tools.hpp"

namespace weft {

namespace detail {
Tensor tape_variable(const Tensor& x);
}  // namespace detail

/// The same values, marked so that `gradients` reports on them. All that is computed from a variable keeps its graph,
/// until `stop_gradient` cuts it off. Integer tensors can be variables too.
template <class T>
T variable(const T& tree) {
  return tree_map(detail::tape_variable, tree);
}

struct GradientOptions {
  /// The cotangent of the result. Without one, the result must have one element.
  Tensor seed{};
  /// Whether the gradients can be differentiated again by `gradients`. An enclosing `grad` sees them either way.
  bool record = false;
};

/// What one backward pass found.
class Gradients {
 public:
  /// The gradient of a variable, or of each in a tree. It is zeros where the result does not depend on the variable.
  template <class T>
  T operator[](const T& variables) const {
    return tree_map([this](const Tensor& leaf) { return gradient_of(leaf); }, variables);
  }

  /// Whether the pass got to this variable. A gradient that is zero only by its value counts.
  bool reached(const Tensor& variable) const;

 private:
  friend Gradients gradients(Tensor result, const GradientOptions& options);

  Tensor gradient_of(const Tensor& variable) const;

  std::unordered_map<const detail::Node*, std::pair<Tensor, Tensor>> found_;  // each variable, and its gradient
};

/// A backward pass, which changes no graph: any number can run over one, also at the same time. Moving the last handle
/// in, as `gradients(std::move(loss))`, frees the graph as the pass goes.
Gradients gradients(Tensor result, const GradientOptions& options = {});

}  // namespace weft
