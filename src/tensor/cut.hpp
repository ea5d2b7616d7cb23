#pragma once

// Two things take a value off the tape though the user has not asked for a constant: a backward pass without `.record`,
// and a tree tool that is applied to a typed Variable. Such a value, and all that is computed from it, remembers the
// variables that it was cut off from. Asking for a gradient in one of those is then an error, and not a wrong number.

#include <memory>
#include <vector>

namespace weft::detail {

struct Node;

struct Cut {
  enum class Cause : std::uint8_t { unrecorded_gradient, tree_tool };

  Cause cause;
  /// The variables that the value was cut off from. The pointers are weak, since nobody can ask for the gradient of a
  /// variable that has been destroyed.
  std::vector<std::weak_ptr<const Node>> variables;
};

/// The Cuts that a node has inherited from its inputs. The list is immutable and shared between nodes. A new one is
/// made only when different sets are merged.
class CutSet {
 public:
  bool empty() const { return list_ == nullptr; }
  /// The cut that has this variable, or null.
  const Cut* find(const Node& variable) const;

  void add(const std::shared_ptr<const Cut>& cut);
  void add(const CutSet& other);
  /// A transform takes typed Variables apart as a tree tool does, but has checks of its own for its results.
  void add_unrecorded_gradients(const CutSet& other);

 private:
  using List = std::vector<std::shared_ptr<const Cut>>;

  void add(const List& cuts);

  std::shared_ptr<const List> list_;  // in the order of their addresses
};

}  // namespace weft::detail
