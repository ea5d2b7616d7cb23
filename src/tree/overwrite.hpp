#pragma once

// What the functions on `Tree` share.

#include "weft/tree/named.hpp"

namespace weft::detail {

struct TreeAccess {
  /// What is at `path`, without a copy, or null.
  static const Tree* find(const Tree& tree, std::string_view path) { return tree.lookup(path); }
  /// What is at `path`, which is an empty branch if it had to be made. Writing to it takes no notice of ties.
  static Tree& make_way(Tree& tree, std::string_view path);
  /// Adds an end at a new path. A path that leads through a leaf, such as "w.scale" beside "w", becomes a name with a
  /// dot in it.
  static void add(Tree& tree, std::string_view path, Tree end);
  /// Notes each branch whose children are in an order that a map or a writer of safetensors might have put them in.
  static void note_sorted_branches(Tree& tree);
  static bool& is_sorted_by_name(Tree& tree) { return tree.is_sorted_by_name_; }
  static bool is_sorted_by_name(const Tree& tree) { return tree.is_sorted_by_name_; }
  /// The names must be distinct. Each is one part of a path, or else the name of a leaf among them and further parts.
  static Tree branch(std::vector<Tree::Child> children) {
    Tree tree;
    for (Tree::Child& child : children) tree.append(child.first, std::move(child.second));
    return tree;
  }
};

/// What becomes of a tie when all of its places are written.
enum class WholeTie : std::uint8_t { stays, goes };

/// `after`, a changed copy of `before`. Where it has a new tensor in some places of a tie, the other places get it too.
Tree following_ties(std::string_view caller, const Tree& before, Tree after, WholeTie whole);

/// Calls `f(path, part)` for each tensor, plain value and empty branch.
void for_each_end(const Tree& tree, const std::string& path, const auto& f) {
  if (tree.children().empty()) f(path, tree);
  for (const auto& [name, child] : tree.children()) {
    std::string longer = path;
    extend_path(longer, name);
    for_each_end(child, longer, f);
  }
}

/// Such as "a branch with weight, bias".
std::string summary(const Tree& tree);

}  // namespace weft::detail
