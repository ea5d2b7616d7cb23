#pragma once

// Functions of every tensor in a tree. They keep its structure, its plain values and its ties.

#include "weft/core/error.hpp"
#include "weft/ops/creation.hpp"
#include "weft/tree/ties.hpp"

namespace weft {

struct StructureOptions {
  /// Whether each shape keeps its first axis.
  bool batch = true;
};

namespace detail {

Tensor stop_gradient_leaf(const Tensor& x);
Leaves cast_leaves(Leaves leaves, DType dtype);
Leaves structure_leaves(const NamedLeaves& tree, StructureOptions options);

template <class F, class T, class... Rest>
T map_named(std::string_view caller, F f, T tree, const Rest&... rest) {
  NamedLeaves named = named_leaves(tree);
  const std::array<Leaves, sizeof...(Rest)> others{aligned(caller, named, named_leaves(rest))...};
  for (std::size_t leaf = 0; leaf < named.leaves.size(); ++leaf) {
    const auto call = [&](const auto&... other) { return f(std::as_const(named), leaf, other[leaf]...); };
    try {
      named.leaves[leaf] = std::apply(call, others);
    } catch (const Error& error) {
      if (typeid(error) != typeid(Error)) throw;
      throw Error(std::string(caller) + ": at \"" + named.paths[leaf] + "\": " + error.what());
    }
  }
  return unflatten(std::move(tree), named.leaves);
}

Device device_of(const Leaves& leaves);

}  // namespace detail

/// `tree` with `f` applied to each tensor, once for those that are tied. Further trees must have the same paths and
/// ties, and give `f` further arguments.
template <class F = Tensor (*)(const Tensor&), class T, class... Rest>
T tree_map(F f, T tree, const Rest&... rest) {
  if constexpr (sizeof...(Rest) == 0) {
    detail::Leaves leaves = detail::flatten(tree);
    for (Tensor& leaf : leaves) leaf = f(std::as_const(leaf));
    return detail::unflatten(std::move(tree), leaves);
  } else {
    const auto call = [&](const detail::NamedLeaves& named, std::size_t leaf, const auto&... others) -> Tensor {
      return f(named.leaves[leaf], others...);
    };
    return detail::map_named("tree_map", call, std::move(tree), rest...);
  }
}

/// The same, with `f(path, tensor, ...)`. Tied tensors have the first of their paths.
template <class F, class T, class... Rest>
T tree_map_with_path(F f, T tree, const Rest&... rest) {
  const auto call = [&](const detail::NamedLeaves& named, std::size_t leaf, const auto&... others) -> Tensor {
    return f(named.paths[leaf], named.leaves[leaf], others...);
  };
  return detail::map_named("tree_map_with_path", call, std::move(tree), rest...);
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

/// The device that a tree's tensors share, which is the CPU if it has none. Tensors on two devices are an error.
template <class T>
Device get_device(const T& tree) {
  return detail::device_of(detail::flatten(tree));
}

/// Gives every floating tensor `dtype`, and every complex one that precision. Integers and bools stay as they are.
template <class T>
T cast(const T& tree, DType dtype) {
  return detail::unflatten(tree, detail::cast_leaves(detail::flatten(tree), dtype));
}

template <detail::IsTree T>
T zeros_like(const T& tree) {
  return tree_map([](const Tensor& leaf) { return zeros_like(leaf); }, tree);
}

template <detail::IsTree T>
T ones_like(const T& tree) {
  return tree_map([](const Tensor& leaf) { return ones_like(leaf); }, tree);
}

/// A placeholder for each tensor: its shape and dtype, without its memory.
template <class T>
T structure(const T& tree, StructureOptions options = {}) {
  return detail::unflatten(tree, detail::structure_leaves(detail::named_leaves(tree), options));
}

}  // namespace weft
