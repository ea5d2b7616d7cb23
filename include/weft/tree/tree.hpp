#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "weft/tensor/tensor.hpp"

namespace weft {

namespace detail {
template <class T>
struct TreeTraits;
struct TreeAccess;
}  // namespace detail

/// Named values, nested to any depth and kept in the order they were added. A Tree is a branch with children, one
/// tensor, or one plain value. Paths join names with dots: "encoder.0.weight".
class Tree {
 public:
  using Child = std::pair<std::string, Tree>;
  /// A plain value rides along unchanged, and is part of a `jit` signature.
  using Value = std::variant<bool, std::int64_t, double, std::string>;

  /// An empty branch.
  Tree() = default;
  /// Each name may be a path.
  Tree(std::initializer_list<Child> children);
  Tree(Tensor leaf) : content_(std::move(leaf)) {}
  template <Element T>
  Tree(T value) {
    using Stored = std::conditional_t<std::floating_point<T>, double, std::int64_t>;
    content_ = Value(static_cast<std::conditional_t<std::same_as<T, bool>, bool, Stored>>(value));
  }
  explicit Tree(std::string text) : content_(Value(std::move(text))) {}

  Tree(const Tree&) = default;
  Tree(Tree&&) noexcept = default;
  Tree& operator=(const Tree&) & = default;
  Tree& operator=(Tree&&) & noexcept = default;
  ~Tree() = default;

  bool is_tensor() const { return std::holds_alternative<Tensor>(content()); }
  bool is_value() const { return std::holds_alternative<Value>(content()); }
  /// Whether this is a branch without children.
  bool empty() const { return !is_tensor() && !is_value() && children().empty(); }
  /// None, unless this is a branch.
  std::span<const Child> children() const;

  // A path that is absent, or holds something else, throws an error that lists what is there.
  // The empty path is the tree itself.
  bool contains(std::string_view path) const;
  Tensor at(std::string_view path) const;
  Tree operator[](std::string_view path) const;
  Value value(std::string_view path) const;

  /// The subtree at `path`. It is empty if there is none.
  std::optional<Tree> find(std::string_view path) const;

  /// Replaces or adds what is at `path`, making branches on the way. Places that are tied to a tensor which it
  /// replaces get the new one too, and stay tied.
  void set(std::string_view path, Tree subtree) &;

  /// Every tensor with its path, in order. One that is tied comes once per path.
  std::vector<std::pair<std::string, Tensor>> leaves() const;

 private:
  friend struct detail::TreeTraits<Tree>;
  friend struct detail::TreeAccess;

  /// The child of this name, or null.
  const Tree* child(std::string_view name) const;
  /// Adds a child to a branch that has none of this name.
  Tree& append(std::string_view name, Tree subtree);
  const Tree* lookup(std::string_view path) const;
  const Tree& require(std::string_view path) const;

  using Content = std::variant<std::vector<Child>, Tensor, Value>;
  const Content& content() const {
    static_cast<void>(witness_.defined());
    return content_;
  }

  Content content_;
  /// The position of each child of a wide branch, by its name. Copies share it until one of them grows.
  struct Index;
  std::shared_ptr<Index> index_;
  /// It holds nothing, but is read and changed with the Tree. So a traced function learns when a Tree that it read
  /// changes.
  Tensor witness_;
  bool is_sorted_by_name_ = false;  // by a map or a file, so that the order of the children means nothing
};

/// A line per leaf: its path, its Spec or value, and what it is tied to.
std::string to_string(const Tree& tree);
std::ostream& operator<<(std::ostream& out, const Tree& tree);

}  // namespace weft
