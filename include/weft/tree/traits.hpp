#pragma once

// Which C++ types are trees. A walk hands each part of a tree to a visitor:
//   visitor.leaf(tensor)                  a tensor, which is mutable if the tree is
//   visitor.value(x)                      anything else that tells two trees apart: a plain field, a length, a name
//   visitor.child(name, tree[, trains])   a subtree; the name is a string_view, a position, or a Field
//   visitor.unlisted(bytes)               optional: those of a struct's fields that WEFT_FIELDS does not list
// A walk over a const tree throws if it would miss a tensor.

#include <array>
#include <map>
#include <optional>
#include <tuple>

#include "weft/tree/hidden.hpp"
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
  if constexpr (std::is_const_v<T> && !IsTree<std::remove_const_t<T>>) require_no_tensor(tree);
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
    visitor.value(tree.content().index());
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
concept ListsFields = !HasFieldsTrait<T> && requires(T& tree) { tree.weft_fields(); };

/// A type whose parts the user has not named.
template <class T>
concept Unlisted = !HasFieldsTrait<T> && !ListsFields<T>;

template <ListsFields T>
struct TreeTraits<T> {
  template <class Self>
  static void walk(Self& tree, auto& visitor) {
    if constexpr (std::is_const_v<Self>) {
      std::apply([&](const auto&... fields) { check_unlisted(tree, visitor, fields...); }, tree.weft_fields());
    }
    [[maybe_unused]] std::size_t index = 0;
    const auto visit = [&](auto&... fields) {
      (visitor.child(Field{T::weft_field_names(), index++}, fields, trains(tree, std::addressof(fields))), ...);
    };
    std::apply(visit, tree.weft_fields());
  }

  template <class... Listed>
  static void check_unlisted(const T& tree, auto& visitor, const Listed&... fields) {
    if constexpr (!std::is_empty_v<T> && sizeof(T) != (sizeof(Listed) + ... + 0)) {
      std::array<FieldExtent, sizeof...(Listed)> extents{extent_of(fields)...};
      const std::string rest = bytes_outside(extent_of(tree), extents, has_more_fields<T, Listed...>());
      if (rest.empty()) return;
      if (tensors_inside(tree) > (tensors_inside(fields) + ... + 0))
        throw_hidden_tensor(typeid(T), Hiding::unlisted_field);
      if constexpr (points_to_tensor<T>()) throw_hidden_tensor(typeid(T), Hiding::pointer);
      if constexpr (requires { visitor.unlisted(rest); }) visitor.unlisted(rest);
    }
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

/// Counts the tensors in the parts that a Fields trait names.
struct ListedTensors {
  std::size_t* tensors;

  void operator()(const auto& /*name*/, const auto& part, FieldOptions /*options*/ = {}) const {
    *tensors += tensors_inside(part);
  }
};

template <HasFieldsTrait T>
struct TreeTraits<T> {
  template <class Self, class Visitor>
  static void walk(Self& tree, Visitor& visitor) {
    if constexpr (std::is_const_v<Self>) {
      std::size_t listed = 0;
      const ListedTensors count{&listed};
      Fields<T>::visit(tree, count);
      if (tensors_inside(tree) > listed) throw_hidden_tensor(typeid(T), Hiding::unlisted_field);
    }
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
    visitor.value(static_cast<std::size_t>(std::distance(std::begin(sequence), std::end(sequence))));
    std::size_t index = 0;
    for (auto& element : sequence) visitor.child(index++, element);
  }
};
/// A vector, a deque or a list. They are known by their form, which spares every program their headers.
template <template <class...> class Sequence, class T, class Allocator>
  requires Unlisted<Sequence<T, Allocator>> &&
           std::same_as<typename Sequence<T, Allocator>::allocator_type, Allocator> &&
           std::same_as<std::iter_reference_t<typename Sequence<T, Allocator>::iterator>, T&>
struct TreeTraits<Sequence<T, Allocator>> : SequenceTraits {};
template <class T, std::size_t Size>
struct TreeTraits<std::array<T, Size>> : SequenceTraits {};
// NOLINTBEGIN(modernize-avoid-c-arrays)
template <class T, std::size_t Size>
  requires(!std::same_as<T, char>)
struct TreeTraits<T[Size]> : SequenceTraits {};
// NOLINTEND(modernize-avoid-c-arrays)

template <class... Alternatives>
  requires Unlisted<std::variant<Alternatives...>>
struct TreeTraits<std::variant<Alternatives...>> {
  static void walk(auto& variant, auto& visitor) {
    visitor.value(variant.index());
    std::visit([&](auto& held) { detail::walk(held, visitor); }, variant);
  }
};

template <class T>
struct TreeTraits<std::optional<T>> {
  static void walk(auto& optional, auto& visitor) {
    visitor.value(optional.has_value());
    if (optional) detail::walk(*optional, visitor);
  }
};

/// A map, or an unordered one whose keys can be sorted.
template <template <class...> class Map, class Key, class T, class Third, class Fourth, class... Rest>
  requires Unlisted<Map<Key, T, Third, Fourth, Rest...>> &&
           requires(Map<Key, T, Third, Fourth, Rest...>& map, const Key& key) {
             { map.at(key) } -> std::same_as<T&>;
             requires requires { map.key_comp(); } || requires { map.hash_function(), key < key; };
           }
struct TreeTraits<Map<Key, T, Third, Fourth, Rest...>> {
  static void walk(auto& map, auto& visitor) {
    visitor.value(map.size());
    [[maybe_unused]] std::size_t index = 0;
    const auto visit = [&](auto& entry) {
      auto& [key, child] = entry;
      visitor.value(key);
      if constexpr (std::convertible_to<Key, std::string_view>) {
        visitor.child(std::string_view(key), child);
      } else if constexpr (std::integral<Key>) {
        visitor.child(key, child);
      } else {
        visitor.child(index++, child);
      }
    };
    if constexpr (requires { map.key_comp(); }) {
      for (auto& entry : map) visit(entry);
    } else {
      std::vector<decltype(&*map.begin())> entries;
      for (auto& entry : map) entries.push_back(&entry);
      std::sort(entries.begin(), entries.end(), [](auto* a, auto* b) { return a->first < b->first; });
      for (auto* entry : entries) visit(*entry);
    }
  }
};

}  // namespace weft::detail
