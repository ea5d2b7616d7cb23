#include "transform/autodiff/duplicates.hpp"

#include <unordered_map>

namespace weft::detail {

namespace {

/// Finds for each node its *original*: the first that applies the same op to the same originals.
class Originals {
 public:
  Originals(const Scope& scope, const Leaves& outputs) : scope_(scope) {
    const auto is_new = [&](const Node& node) { return node.serial > scope.serial(); };
    const Subgraph graph(outputs, is_new, [](const Node&, std::size_t) { return true; });
    for (int position = 0; position < graph.size(); ++position) {
      const Node& node = node_of(graph[position]);
      if (const Node* original = find(node); original != &node) originals_[&node] = original;
    }
  }

  bool empty() const { return originals_.empty(); }
  const Node* of(const Tensor& x) const {
    const auto found = originals_.find(&node_of(x));
    return found != originals_.end() ? found->second : &node_of(x);
  }

 private:
  /// Each use of a C++ number makes a node of its own. A view of the host's memory is no number: it may change.
  static bool is_number(const Node& node) {
    return node.has_data() && node.value.is_filled_for_good() && node.scopes.empty();
  }

  bool same_value(const Tensor& x, const Tensor& y) const {
    const Node& a = *of(x);
    const Node& b = *of(y);
    return &a == &b ||
           (is_number(a) && is_number(b) && a.value.spec == b.value.spec && a.value.first() == b.value.first());
  }

  const Node* find(const Node& node) {
    // The variable of an inner transform, which has ended, is now just another name for its input.
    if (node.op == Op::identity) {
      const bool has_ended = node.attributes.has<VariableMark>() && !is_variable(node, scope_) &&
                             node.attributes.as<VariableMark>().number != kTapeVariable;
      return has_ended ? of(node.inputs[0]) : &node;
    }
    if (node.inputs.empty() || node.op == Op::barrier || kind_of(node.op) == OpKind::compound) return &node;
    std::size_t hash = hash_of(node.attributes) + static_cast<std::size_t>(node.op);
    for (const Tensor& input : node.inputs)
      hash = 31 * hash + (is_number(*of(input)) ? 0 : std::hash<const Node*>()(of(input)));
    // Nodes that differ only in a number have one hash. Giving up on them keeps the time linear.
    int tries = 16;
    for (auto [seen, end] = seen_.equal_range(hash); seen != end && tries-- > 0; ++seen) {
      const Node& other = *seen->second;
      if (other.op == node.op && other.value.spec == node.value.spec && other.attributes == node.attributes &&
          std::ranges::equal(other.inputs, node.inputs,
                             [&](const Tensor& x, const Tensor& y) { return same_value(x, y); })) {
        return &other;
      }
    }
    if (tries > 0) seen_.emplace(hash, &node);
    return &node;
  }

  const Scope& scope_;
  std::unordered_map<const Node*, const Node*> originals_;  // only of the copies
  std::unordered_multimap<std::size_t, const Node*> seen_;
};

}  // namespace

void merge_duplicates(const Scope& scope, const Leaves& outputs, Subgraph& active) {
  const auto has_data = [](const Tensor& x) { return node_of(x).has_data(); };
  if (scope.kind() != Scope::Kind::derivative || std::ranges::all_of(outputs, has_data)) return;
  const Originals originals(scope, outputs);
  if (originals.empty()) return;

  std::unordered_map<const Node*, int> first_copies;
  const auto redirect = [&](std::span<int> sources) {
    for (int& source : sources) {
      if (source < 0) continue;
      int& first = first_copies.try_emplace(originals.of(active[source]), source).first->second;
      source = first = std::min(first, source);
    }
  };
  for (int position = 0; position < active.size(); ++position) redirect(active.sources(position));
  redirect(active.roots());
}

}  // namespace weft::detail
