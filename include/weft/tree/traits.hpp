#pragma once

// Which C++ types are trees. A walk hands each part of a tree to a visitor:
//   visitor.leaf(tensor)                  a tensor, which is mutable if the tree is
//   visitor.value(x)                      anything else that tells two trees apart: a plain field, a length, a name
//   visitor.child(name, tree[, trains])   a subtree; the name is a string_view, a position, or a Field

#include <array>
#include <map>
#include <optional>
#include <tuple>

#include "weft/tree/tree.hpp"

/// Makes a struct a tree of the listed fields. It adds no constructor, so an aggregate stays one.
#define WEFT_FIELDS(...)                                     \
  auto weft_fields() { return std::tie(__VA_ARGS__); }       \
  auto weft_fields() const { return std::tie(__VA_ARGS__); } \
  static constexpr const char* weft_field_names() { return #__VA_ARGS__; }

/// Says which of a struct's WEFT_FIELDS may hold parameters. Without it, all may. The others ride along unchanged.
#define WEFT_TRAINABLE(...) \
  auto weft_trainable() const { return std::tie(__VA_ARGS__); }

namespace weft {

struct FieldOptions {
  bool trainable = true;
};

/// Specialise this to make a tree of a type that you cannot edit. `visit` gets the object, const or not, and calls
/// `field(name, part)` or `field(name, part, options)` for each of its parts. A name is a string or an integer.
///
///     template <>
///     struct weft::Fields<Pose> {
///       static void visit(auto& pose, auto& field) {
///         field("angle", pose.angle);
///         field("mass", pose.mass, {.trainable = false});
///       }
///     };
template <class T>
struct Fields {
  using Unspecialised = T;
};

}  // namespace weft

namespace weft::detail {

/// The name of a struct's field, as a position in the text that WEFT_FIELDS was given.
struct Field {
  const char* names;
  std::size_t index;
};

/// By default a type is a plain value.
template <class T>
struct TreeTraits {
  using Plain = T;
  static void walk(const T& value, auto& visitor) { visitor.value(value); }
};

template <class T>
concept IsTree = !requires { typename TreeTraits<T>::Plain; };

template <class T>
concept HasFieldsTrait = !requires { typename Fields<T>::Unspecialised; };

template <class T>
void walk(T& tree, auto& visitor) {
  TreeTraits<std::remove_const_t<T>>::walk(tree, visitor);
}

template <>
struct TreeTraits<Tensor> {
  static void walk(auto& leaf, auto& visitor) { visitor.leaf(leaf); }
};

template <>
struct TreeTraits<Tree> {
  template <class T, class Visitor>
  static void walk(T& tree, Visitor& visitor) {
    visitor.value(tree.content_.index());
    if (auto* leaf = std::get_if<Tensor>(&tree.content_)) {
      visitor.leaf(*leaf);
    } else if (const auto* value = std::get_if<Tree::Value>(&tree.content_)) {
      visitor.value(value->index());
      std::visit([&](const auto& plain) { visitor.value(plain); }, *value);
    } else if (auto* children = std::get_if<0>(&tree.content_)) {
      visitor.value(children->size());
      for (auto& [name, child] : *children) {
        visitor.value(name);
        visitor.child(std::string_view(name), child);
      }
    }
  }
};

template <class T>
  requires(!HasFieldsTrait<T>) && requires(T& tree) { tree.weft_fields(); }
struct TreeTraits<T> {
  static void walk(auto& tree, auto& visitor) {
    [[maybe_unused]] std::size_t index = 0;
    const auto visit = [&](auto&... fields) {
      (visitor.child(Field{T::weft_field_names(), index++}, fields, trains(tree, std::addressof(fields))), ...);
    };
    std::apply(visit, tree.weft_fields());
  }

  static bool trains([[maybe_unused]] const T& tree, [[maybe_unused]] const void* field) {
    if constexpr (requires { tree.weft_trainable(); }) {
      return std::apply([&](const auto&... listed) { return ((std::addressof(listed) == field) || ...); },
                        tree.weft_trainable());
    } else {
      return true;
    }
  }
};

template <class Visitor>
struct FieldVisitor {
  Visitor& visitor;

  void operator()(const auto& name, auto& part, FieldOptions options = {}) const {
    visitor.value(name);
    visitor.value(options.trainable);
    visitor.child(name, part, options.trainable);
  }
};

template <HasFieldsTrait T>
struct TreeTraits<T> {
  template <class Visitor>
  static void walk(auto& tree, Visitor& visitor) {
    const FieldVisitor<Visitor> field{visitor};
    Fields<T>::visit(tree, field);
  }
};

struct TupleTraits {
  static void walk(auto& tuple, auto& visitor) {
    [[maybe_unused]] std::size_t index = 0;
    std::apply([&](auto&... elements) { (visitor.child(index++, elements), ...); }, tuple);
  }
};
template <class... Elements>
struct TreeTraits<std::tuple<Elements...>> : TupleTraits {};
template <class First, class Second>
struct TreeTraits<std::pair<First, Second>> : TupleTraits {};

struct SequenceTraits {
  static void walk(auto& sequence, auto& visitor) {
    visitor.value(sequence.size());
    for (std::size_t index = 0; index < sequence.size(); ++index) visitor.child(index, sequence[index]);
  }
};
template <class T>
  requires(!std::same_as<T, bool>)
struct TreeTraits<std::vector<T>> : SequenceTraits {};
template <class T, std::size_t Size>
struct TreeTraits<std::array<T, Size>> : SequenceTraits {};

template <class T>
struct TreeTraits<std::optional<T>> {
  static void walk(auto& optional, auto& visitor) {
    visitor.value(optional.has_value());
    if (optional) detail::walk(*optional, visitor);
  }
};

template <class Key, class T, class Compare>
struct TreeTraits<std::map<Key, T, Compare>> {
  static void walk(auto& map, auto& visitor) {
    visitor.value(map.size());
    [[maybe_unused]] std::size_t index = 0;
    for (auto& [key, child] : map) {
      visitor.value(key);
      if constexpr (std::convertible_to<Key, std::string_view>) {
        visitor.child(std::string_view(key), child);
      } else if constexpr (std::integral<Key>) {
        visitor.child(key, child);
      } else {
        visitor.child(index++, child);
      }
    }
  }
};

}  // namespace weft::detail
