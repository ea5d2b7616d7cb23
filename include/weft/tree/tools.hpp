#pragma once

#include "weft/tree/flatten.hpp"

namespace weft {

namespace detail {

struct NamedLeaves {
  std::vector<std::string> paths;
  Leaves leaves;
};

template <class T>
NamedLeaves named_leaves(const T& tree) {
  return {leaf_paths(tree), flatten(tree)};
}

/// Throws, naming the first path that differs, unless both have the same paths in the same order.
void require_same_paths(std::string_view caller, const std::vector<std::string>& a, const std::vector<std::string>& b);

Tensor stop_gradient_leaf(const Tensor& x);

}  // namespace detail

/// `tree` with `f` applied to each tensor. Further trees must have the same paths, and give `f` further arguments.
template <class F = Tensor (*)(const Tensor&), class T, class... Rest>
T tree_map(F f, T tree, const Rest&... rest) {
  (detail::require_same_paths("tree_map", detail::leaf_paths(tree), detail::leaf_paths(rest)), ...);
  const std::array<detail::Leaves, sizeof...(Rest)> others{detail::flatten(rest)...};
  std::size_t index = 0;
  detail::for_each_leaf(tree, [&](Tensor& leaf) {
    leaf = std::apply([&](const auto&... leaves) { return f(std::as_const(leaf), leaves[index]...); }, others);
    ++index;
  });
  return tree;
}

/// The same values, as constants to every derivative.
template <class T>
T stop_gradient(const T& tree) {
  return tree_map(detail::stop_gradient_leaf, tree);
}

/// A tree with every tensor on `device`.
template <class T>
T to_device(const T& tree, Device device) {
  return tree_map([device](const Tensor& leaf) { return leaf.to(device); }, tree);
}

}  // namespace weft
