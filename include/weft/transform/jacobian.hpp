#pragma once

// Whole matrices of derivatives. The block for one result and one argument has the result's axes, then the argument's.
// If one of the two is a Tensor and the other a tree, the blocks come in the structure of the tree. If both are trees,
// they come as a Tree, under the result's path and then the argument's. Complex tensors are refused: pass and return
// their real and imaginary parts.

#include "weft/transform/grad.hpp"

namespace weft {

/// Reverse mode costs a pass per element of the result, and forward mode one per element of the argument. The passes
/// run as one batch.
enum class Mode : std::uint8_t { reverse, forward };

struct JacobianOptions {
  Mode mode = Mode::reverse;
};

namespace detail {

/// A block per output and variable, in that order. With `is_batch`, their first axis counts independent examples.
Leaves jacobian_blocks(const Differentiation& call, const Leaves& outputs, Mode mode, bool is_batch);
Tree tree_of_blocks(const NamedLeaves& outer, const NamedLeaves& inner, const Leaves& blocks);

template <class F>
auto jacobian_function(F f, Mode mode, bool is_batch) {
  return [f = std::move(f), mode, is_batch]<class X, class... Rest>(const X& x, const Rest&... rest) {
    if constexpr (ArgumentCheck<F, X, const Rest&...>::kFits) {
      const Differentiation call(flatten(x), chosen_leaves(x));
      const auto result = std::invoke(f, unflatten(x, call.variables()), rest...);
      const Leaves blocks = jacobian_blocks(call, flatten(result), mode, is_batch);
      if constexpr (std::same_as<X, Tensor>) {
        return std::pair{release_graphs(result), unflatten(result, blocks)};
      } else if constexpr (std::same_as<decltype(result), const Tensor>) {
        return std::pair{release_graphs(result), unflatten(x, blocks)};
      } else {
        return std::pair{release_graphs(result), tree_of_blocks(named_leaves(result), named_leaves(x), blocks)};
      }
    } else {
      return std::pair{Tensor(), Tensor()};
    }
  };
}

template <class F>
auto second_of(F f) {
  return [f = std::move(f)](const auto&... args) { return f(args...).second; };
}

}  // namespace detail

/// A function that gives (f's result, its Jacobian in the first argument).
template <class F = Tensor (*)(const Tensor&)>
auto value_and_jacobian(F f, JacobianOptions options = {}) {
  return detail::jacobian_function(std::move(f), options.mode, false);
}

template <class F = Tensor (*)(const Tensor&)>
auto jacobian(F f, JacobianOptions options = {}) {
  return detail::second_of(value_and_jacobian(std::move(f), options));
}

/// For an `f` that takes a batch on the first axis and treats each example alone: the Jacobian of each example, with
/// the shape [batch, result's other axes..., argument's other axes...]. It throws if examples depend on each other.
template <class F = Tensor (*)(const Tensor&)>
auto batched_jacobian(F f, JacobianOptions options = {}) {
  return detail::second_of(detail::jacobian_function(std::move(f), options.mode, true));
}

/// The Jacobian of the gradient of the loss `f`. The mode is that of the outer derivative.
template <class F = Tensor (*)(const Tensor&)>
auto hessian(F f, JacobianOptions options = {.mode = Mode::forward}) {
  return jacobian(detail::second_of(value_and_grad(std::move(f))), options);
}

}  // namespace weft
