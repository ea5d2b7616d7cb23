#pragma once

// Reaching into a tree by path, and taking Trees apart and together.

#include <functional>

#include "weft/tree/named.hpp"

namespace weft {

/// Chooses parts of a tree: all that lies at or below some paths, or all whose path a predicate accepts. The empty
/// path is the whole tree. Choosing one place of a tie chooses every place.
class PathFilter {
 public:
  PathFilter(const char* path) : paths_{path} {}
  PathFilter(std::string_view path) : paths_{std::string(path)} {}
  PathFilter(const std::string& path) : paths_{path} {}
  PathFilter(std::initializer_list<std::string_view> paths) : paths_(paths.begin(), paths.end()) {}
  PathFilter(std::vector<std::string> paths) : paths_(std::move(paths)) {}
  template <class F>
    requires std::is_invocable_r_v<bool, const F&, const std::string&>
  PathFilter(F predicate) : predicate_(std::move(predicate)) {}

  bool accepts(const std::string& path) const;
  /// None for a predicate.
  const std::vector<std::string>& paths() const { return paths_; }

 private:
  std::vector<std::string> paths_;
  std::function<bool(const std::string&)> predicate_;
};

namespace detail {

/// Per leaf: whether it is chosen. Throws for a path that leads to no tensor.
Flags choose_leaves(std::string_view caller, const PathFilter& filter, const NamedLeaves& tree);
Tree tree_of(const NamedLeaves& named, bool is_sorted_by_name = false);

}  // namespace detail

/// The tensor at `path` in any tree. It is empty if there is none.
template <class T>
std::optional<Tensor> find(const T& tree, std::string_view path) {
  const detail::NamedLeaves named = detail::named_leaves(tree);
  const auto* place = named.find(path);
  return place != nullptr ? std::optional(named.leaves[place->leaf]) : std::nullopt;
}

/// Any tree, with `value` in place of the tensor at `path` and of those tied to it.
template <class T>
T replace_at(const T& tree, std::string_view path, const Tensor& value) {
  detail::NamedLeaves named = detail::named_leaves(tree);
  named.leaves[named.leaf_at("replace_at", path)] = value;
  return detail::unflatten(tree, named.leaves);
}

/// The tensors of any tree, with their paths and ties.
template <class T>
Tree to_tree(const T& tree) {
  return detail::tree_of(detail::named_leaves(tree), requires { typename T::mapped_type; });
}
Tree to_tree(const Tree& tree);

/// All that either holds, at any depth, in the order of `a` and then of `b`. Where both have a leaf, that of `b` is
/// put in as by `Tree::set`. A leaf where the other has children is an error.
Tree merge(const Tree& a, const Tree& b);

/// (what `filter` chooses, the rest), each under its full path.
std::pair<Tree, Tree> partition(const Tree& tree, const PathFilter& filter);

/// The children at these positions, under their names. A negative position counts from the end.
Tree select_children(const Tree& tree, const std::vector<std::int64_t>& positions);

}  // namespace weft
