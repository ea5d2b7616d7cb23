#pragma once

// The tape style: mark tensors as variables, compute with them, and ask any result for its gradients.

#include <unordered_map>

#include "weft/tree/tools.hpp"

namespace weft {

namespace detail {
class TypedValue;
struct PassCuts;
Leaves tape_variables(Leaves leaves, const Flags& chosen);
}  // namespace detail

/// The same values, marked so that `gradients` reports on them. All that is computed from a variable keeps its graph,
/// until `stop_gradient` cuts it off. Integer tensors can be variables too, but fields that are not trainable stay as
/// they are.
template <class T>
T variable(const T& tree) {
  return detail::unflatten(tree, detail::tape_variables(detail::flatten(tree), detail::trainable_flags(tree)));
}

struct GradientOptions {
  /// The cotangent of the result. Without one, the result must have one element.
  Tensor seed{};
  /// Whether the gradients can be differentiated again by `gradients`, which otherwise throws for what is computed from
  /// them. An enclosing `grad` sees them either way.
  bool record = false;
};

/// What one backward pass found.
class Gradients {
 public:
  /// The gradient of a variable, or of each in a tree. It is zeros where the result does not depend on the variable.
  template <class T>
  T operator[](const T& variables) const {
    return detail::unflatten(variables, gradients_of(detail::flatten(variables), detail::trainable_flags(variables)));
  }

  /// Whether the pass got to this variable. A gradient that is zero only by its value counts.
  bool reached(const Tensor& variable) const;

 private:
  friend class detail::TypedValue;
  friend Gradients gradients(Tensor result, const GradientOptions& options);

  detail::Leaves gradients_of(const detail::Leaves& variables, const detail::Flags& chosen) const;

  /// Throws if the result was computed from a value that was cut off from this variable.
  void require_uncut(const detail::Node& variable) const;

  std::shared_ptr<const detail::PassCuts> cuts_;
  std::unordered_map<const detail::Node*, std::pair<Tensor, Tensor>> found_;  // each variable, and its gradient
};

/// A backward pass, which changes no graph: any number can run over one, also at the same time. Moving the last handle
/// in, as `gradients(std::move(loss))`, frees the graph as the pass goes.
Gradients gradients(Tensor result, const GradientOptions& options = {});

}  // namespace weft
