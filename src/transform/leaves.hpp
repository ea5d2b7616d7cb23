#pragma once

// Lists of tensors, as the transforms pass them around. Among derivatives, an undefined tensor is a zero that nothing
// is computed for.

#include <algorithm>

#include "weft/ops/creation.hpp"
#include "weft/transform/flat.hpp"

namespace weft::detail {

template <class T, class... Rest>
std::vector<T> join(std::vector<T> first, const Rest&... rest) {
  (first.insert(first.end(), rest.begin(), rest.end()), ...);
  return first;
}

/// Removes the first `count` items from `items`, and returns them.
template <class T>
std::vector<T> take_front(std::vector<T>& items, std::size_t count) {
  const auto end = items.begin() + static_cast<std::ptrdiff_t>(count);
  std::vector<T> front(items.begin(), end);
  items.erase(items.begin(), end);
  return front;
}

/// The items whose flag is set.
template <class T>
std::vector<T> pick(const std::vector<T>& items, const Flags& flags) {
  std::vector<T> picked;
  for (std::size_t index = 0; index < flags.size(); ++index) {
    if (flags[index]) picked.push_back(items[index]);
  }
  return picked;
}

/// Undoes `pick`, with undefined tensors in the gaps. It takes what it needs from the front of `picked`.
inline Leaves unpick(Leaves& picked, const Flags& flags) {
  const Leaves taken = take_front(picked, std::ranges::count(flags, true));
  Leaves all(flags.size());
  for (std::size_t index = 0, next = 0; index < flags.size(); ++index) {
    if (flags[index]) all[index] = taken[next++];
  }
  return all;
}

inline Flags which_defined(const Leaves& leaves) {
  Flags flags;
  for (const Tensor& leaf : leaves) flags.push_back(leaf.defined());
  return flags;
}

/// `derivatives`, with zeros like the matching tensor of `like` where it has none.
inline Leaves or_zeros(Leaves derivatives, const Leaves& like) {
  derivatives.resize(like.size());
  for (std::size_t index = 0; index < like.size(); ++index) {
    if (!derivatives[index].defined()) derivatives[index] = zeros_like(like[index]);
  }
  return derivatives;
}

inline std::vector<Spec> specs_of(const Leaves& leaves) {
  std::vector<Spec> specs;
  for (const Tensor& leaf : leaves) specs.push_back(leaf.spec());
  return specs;
}

}  // namespace weft::detail
