#pragma once

// The only templates between a user's types and the compiled library: a tree becomes a list of tensors, and a list
// of tensors goes back into a copy of the tree.
//
// A tree has a *place* wherever it holds a tensor. Places that are tied share one *leaf*, and any other has its own.
// Lists of leaves carry no ties: those stay in the tree, and so no transform needs to know of them.

#include <any>

#include "weft/tree/traits.hpp"

namespace weft::detail {

using Leaves = std::vector<Tensor>;
/// One per tensor of some list.
using Flags = std::vector<bool>;

/// Everything about a tree but its tensors, in a form that can be compared.
class Structure {
 public:
  template <class T>
  void add(const T& value) {
    if constexpr (Element<T> || std::is_enum_v<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof(T));
    } else if constexpr (std::convertible_to<T, std::string_view>) {
      const std::string_view text = value;
      add(text.size());
      bytes_.append(text);
    } else if constexpr (!std::is_empty_v<T>) {
      constexpr bool kHasEquality = std::equality_comparable<T>;  // a concept itself would add a page of notes
      static_assert(kHasEquality,
                    "jit compiles once per value of anything that is not a Tensor, so this type needs operator==. "
                    "If it holds tensors, list them with WEFT_FIELDS.");
      if constexpr (kHasEquality) {
        others_.push_back({value, [](const std::any& a, const std::any& b) {
                             return a.type() == b.type() && *std::any_cast<T>(&a) == *std::any_cast<T>(&b);
                           }});
      }
    }
  }

  /// Notes a place, after `leaves_before` leaves, that holds the earlier leaf `leaf` again.
  void add_tie(std::size_t leaves_before, std::size_t leaf) { ties_.emplace_back(leaves_before, leaf); }

  /// The bytes of unlisted fields. They may hold addresses and padding, so `==` leaves them out.
  const std::string& unlisted() const { return unlisted_; }
  void add_unlisted(std::string_view bytes) { unlisted_.append(bytes); }

  /// The numbers and the text among its values, as bytes.
  const std::string& bytes() const { return bytes_; }

  bool operator==(const Structure& other) const {
    return bytes_ == other.bytes_ && others_ == other.others_ && ties_ == other.ties_;
  }

 private:
  struct Other {
    std::any value;
    bool (*equal)(const std::any&, const std::any&);
    bool operator==(const Other& other) const { return equal(value, other.value); }
  };

  std::string bytes_;
  std::string unlisted_;
  std::vector<Other> others_;
  std::vector<std::pair<std::size_t, std::size_t>> ties_;
};

template <class OnPlace, class OnValue>
struct Visitor {
  OnPlace on_place;
  OnValue value;
  bool is_trainable = true;
  Structure* structure = nullptr;

  void unlisted(std::string_view bytes) const {
    if (structure != nullptr) structure->add_unlisted(bytes);
  }
  void leaf(auto& place) { on_place(place, is_trainable); }
  template <class Name, class T>
  void child(const Name& /*name*/, T& tree, bool trains = true) {
    const bool outer = std::exchange(is_trainable, is_trainable && trains);
    detail::walk(tree, *this);
    is_trainable = outer;
  }
};

/// Calls `on_place(tensor, is_trainable)` and `on_value(value)`.
template <class T, class OnPlace, class OnValue>
void visit_tree(T& tree, OnPlace on_place, OnValue on_value) {
  Visitor<OnPlace, OnValue> visitor{on_place, on_value};
  detail::walk(tree, visitor);
}

template <class T, class OnPlace>
void for_each_place(T& tree, OnPlace on_place) {
  visit_tree(tree, [&](auto& place, bool /*is_trainable*/) { on_place(place); }, [](const auto&) {});
}

/// The ties that one walk over one tree has met.
class Ties {
 public:
  /// The position in `leaves` of the leaf at `place`. A new leaf is appended.
  std::size_t collect(const Tensor& place, Leaves& leaves);
  /// Puts the next of `leaves` in `place`, unless a place that is tied to it has taken one.
  void fill(Tensor& place, std::span<const Tensor>& leaves);
  /// Gives `place` a tie that no other tree has, if it has one at all.
  void renew(Tensor& place);

 private:
  struct Met {
    std::uint64_t tie;
    std::size_t position;
    Tensor replacement;
  };

  const Met* find(std::uint64_t tie) const;

  std::vector<Met> met_;
};

template <class T>
Leaves flatten(const T& tree) {
  Leaves leaves;
  Ties ties;
  for_each_place(tree, [&](const Tensor& place) { ties.collect(place, leaves); });
  return leaves;
}

/// Appends a tree's leaves and its structure in one walk.
template <class T>
void flatten(const T& tree, Leaves& leaves, Structure& structure) {
  Ties ties;
  const auto on_place = [&](const Tensor& place, bool /*is_trainable*/) {
    const std::size_t before = leaves.size();
    if (const std::size_t leaf = ties.collect(place, leaves); leaf != before) structure.add_tie(before, leaf);
  };
  const auto on_value = [&](const auto& value) { structure.add(value); };
  Visitor<decltype(on_place), decltype(on_value)> visitor{on_place, on_value, true, &structure};
  detail::walk(tree, visitor);
}

/// Per leaf: whether any of its places is trainable, whatever it holds.
template <class T>
Flags trainable_flags(const T& tree) {
  Leaves leaves;
  Flags flags;
  Ties ties;
  const auto on_place = [&](const Tensor& place, bool is_trainable) {
    const std::size_t leaf = ties.collect(place, leaves);
    flags.resize(leaves.size());
    if (is_trainable) flags[leaf] = true;
  };
  visit_tree(tree, on_place, [](const auto&) {});
  return flags;
}

/// `tree` with its leaves taken from the front of `leaves`, which is advanced past them. Its ties are fresh.
template <class T>
T unflatten_next(T tree, std::span<const Tensor>& leaves) {
  Ties ties;
  for_each_place(tree, [&](Tensor& place) { ties.fill(place, leaves); });
  return tree;
}

template <class T>
T unflatten(T tree, std::span<const Tensor> leaves) {
  return unflatten_next(std::move(tree), leaves);
}

/// `tree` without its tensors, to be kept for `unflatten` without keeping their memory.
template <class T>
T skeleton(T tree) {
  for_each_place(tree, [](Tensor& place) { place = with_tie(Tensor(), tie_of(place)); });
  return tree;
}

}  // namespace weft::detail
