#pragma once

// The only templates between a user's types and the compiled library: a tree becomes a list of tensors, and a list
// of tensors goes back into a copy of the tree.

#include <any>

#include "weft/tree/traits.hpp"

namespace weft::detail {

using Leaves = std::vector<Tensor>;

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
    } else {
      static_assert(std::equality_comparable<T>,
                    "jit compiles once per value of anything that is not a Tensor, so this type needs operator==. "
                    "If it holds tensors, list them with WEFT_FIELDS.");
      others_.push_back({value, [](const std::any& a, const std::any& b) {
                           return a.type() == b.type() && *std::any_cast<T>(&a) == *std::any_cast<T>(&b);
                         }});
    }
  }

  bool operator==(const Structure&) const = default;

 private:
  struct Other {
    std::any value;
    bool (*equal)(const std::any&, const std::any&);
    bool operator==(const Other& other) const { return equal(value, other.value); }
  };

  std::string bytes_;
  std::vector<Other> others_;
};

template <class OnLeaf, class OnValue>
struct Visitor {
  OnLeaf leaf;
  OnValue value;
  template <class Name, class T>
  void child(const Name& /*name*/, T& tree) {
    detail::walk(tree, *this);
  }
};

template <class T, class OnLeaf, class OnValue>
void visit_tree(T& tree, OnLeaf on_leaf, OnValue on_value) {
  Visitor<OnLeaf, OnValue> visitor{on_leaf, on_value};
  detail::walk(tree, visitor);
}

template <class T, class OnLeaf>
void for_each_leaf(T& tree, OnLeaf on_leaf) {
  visit_tree(tree, on_leaf, [](const auto&) {});
}

template <class T>
Leaves flatten(const T& tree) {
  Leaves leaves;
  for_each_leaf(tree, [&](const Tensor& leaf) { leaves.push_back(leaf); });
  return leaves;
}

/// Appends a tree's tensors and its structure in one walk.
template <class T>
void flatten(const T& tree, Leaves& leaves, Structure& structure) {
  visit_tree(
      tree, [&](const Tensor& leaf) { leaves.push_back(leaf); }, [&](const auto& value) { structure.add(value); });
}

/// `tree` with its tensors taken from the front of `leaves`, which is advanced past them.
template <class T>
T unflatten_next(T tree, std::span<const Tensor>& leaves) {
  for_each_leaf(tree, [&](Tensor& leaf) {
    leaf = leaves.front();
    leaves = leaves.subspan(1);
  });
  return tree;
}

template <class T>
T unflatten(T tree, std::span<const Tensor> leaves) {
  return unflatten_next(std::move(tree), leaves);
}

/// `tree` without its tensors, to be kept for `unflatten` without keeping their memory.
template <class T>
T skeleton(T tree) {
  for_each_leaf(tree, [](Tensor& leaf) { leaf = Tensor(); });
  return tree;
}

std::string path_part(std::string_view name);
std::string path_part(std::size_t position);
std::string path_part(Field field);

struct PathCollector {
  std::vector<std::string> paths;
  std::string current;

  void leaf(const Tensor& /*leaf*/) { paths.push_back(current); }
  void value(const auto& /*value*/) {}
  template <class Name, class T>
  void child(const Name& name, const T& tree) {
    const std::size_t length = current.size();
    if (length > 0) current += '.';
    current += path_part(name);
    detail::walk(tree, *this);
    current.resize(length);
  }
};

/// The dotted path of each tensor, in the order of `flatten`.
template <class T>
std::vector<std::string> leaf_paths(const T& tree) {
  PathCollector collector;
  detail::walk(tree, collector);
  return std::move(collector.paths);
}

}  // namespace weft::detail
