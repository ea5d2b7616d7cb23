#pragma once

// What `Tree::set` and `merge` share.

#include "weft/tree/tree.hpp"

namespace weft::detail {

struct TreeAccess {
  /// What is at `path`, which is an empty branch if it had to be made. Writing to it takes no notice of ties.
  static Tree& make_way(Tree& tree, std::string_view path);
};

/// What becomes of a tie when all of its places are written.
enum class WholeTie : std::uint8_t { stays, goes };

/// `after`, a changed copy of `before`. Where it has a new tensor in some places of a tie, the other places get it too.
Tree following_ties(std::string_view caller, const Tree& before, Tree after, WholeTie whole);

/// Such as "a branch with weight, bias".
std::string summary(const Tree& tree);

}  // namespace weft::detail
