#pragma once

// The transforms are compiled functions on lists of tensors. These pieces take a user's function there and back.

#include <functional>

#include "weft/tree/tools.hpp"

namespace weft::detail {

using FlatFunction = std::function<Leaves(const Leaves&)>;

template <class F, class... Args>
using ResultOf = std::decay_t<std::invoke_result_t<const F&, const Args&...>>;

/// Gives one short error if a function cannot take some arguments. A transform skips its body unless `kFits`, so that
/// no other errors follow.
template <class F, class... Args>
struct ArgumentCheck {
  static constexpr bool kFits = std::is_invocable_v<const F&, Args...>;
  static_assert(kFits, "The function cannot take these arguments. Check their number and their types.");
};

/// Copies of a call's arguments, as one tree. No tie crosses from one to another.
template <class... Args>
std::tuple<std::decay_t<const Args>...> pack(const Args&... args) {
  return std::tuple<std::decay_t<const Args>...>(weft::clone<std::decay_t<const Args>>(args)...);
}

/// Remembers the shape of a tree that a flat function returned, to build others like it.
template <class T>
class Mould {
 public:
  Leaves flatten(T tree) {
    Leaves leaves = detail::flatten(tree);
    skeleton_.emplace(skeleton(std::move(tree)));
    return leaves;
  }
  T unflatten(std::span<const Tensor> leaves) const { return detail::unflatten(skeleton_.value(), leaves); }

 private:
  std::optional<T> skeleton_;
};

/// Everything about a tree but its values, to compare two that must be alike.
struct Signature {
  template <class T>
  explicit Signature(const T& tree) : named(named_leaves(tree)) {
    Leaves leaves;
    flatten(tree, leaves, structure);
  }

  NamedLeaves named;
  Structure structure;
};

/// Throws unless two trees have the same structure, plain values, shapes and dtypes. The message is "`what`, but",
/// and then the first difference.
void require_alike(std::string_view what, const Signature& first, const Signature& second);

}  // namespace weft::detail
