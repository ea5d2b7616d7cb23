#pragma once

// Tied places of a tree hold one tensor. Transforms, optimisers and `destructure` count it once, and keep the tie. A
// gradient has the ties of its parameters, and holds the total in each place. The result of an op is never tied.

#include "weft/tree/named.hpp"

namespace weft {

namespace detail {

std::uint64_t new_tie();

/// What each place of `tree` holds once the groups are tied.
Leaves shared_places(const NamedLeaves& tree, const std::vector<std::vector<std::string>>& groups);

}  // namespace detail

/// The same tensor, or tree of them, marked so that its copies are tied in any tree that holds several.
template <class T>
T tied(T tree) {
  detail::Ties ties;
  detail::for_each_place(tree, [&](Tensor& place) {
    if (detail::tie_of(place) == 0) place = detail::with_tie(place, detail::new_tie());
    ties.renew(place);
  });
  return tree;
}

/// The same values, with each place on its own.
template <class T>
T untied(T tree) {
  detail::for_each_place(tree, [](Tensor& place) { place = detail::without_tie(place); });
  return tree;
}

/// The same values and ties, but tied to nothing in `tree`, so that both can be in one larger tree. No element is
/// copied, since tensors never change.
template <class T>
T clone(T tree) {
  detail::Ties ties;
  detail::for_each_place(tree, [&](Tensor& place) { ties.renew(place); });
  return tree;
}

inline bool are_tied(const Tensor& a, const Tensor& b) {
  return detail::tie_of(a) != 0 && detail::tie_of(a) == detail::tie_of(b);
}

/// Ties the paths of each group, which all get the value of its first. They may be paths of branches. Their tensors
/// must agree in shape and dtype, and none may be in two groups.
template <class T = Tree>
T share_parameters(T tree, const std::vector<std::vector<std::string>>& groups) {
  const detail::Leaves places = detail::shared_places(detail::named_leaves(tree), groups);
  detail::for_each_place(tree, [next = places.begin()](Tensor& place) mutable { place = *next++; });
  return tree;
}

}  // namespace weft
