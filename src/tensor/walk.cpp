#include "tensor/walk.hpp"

#include <algorithm>

namespace weft::detail {

Subgraph::Subgraph(std::span<const Tensor> roots, const Scope& scope) {
  const auto visit = [&](const Tensor& x) {
    const Node& node = node_of(x);
    if (node.scopes.contains(scope) && positions_.try_emplace(&node).second) nodes_.push_back(x);
  };
  std::ranges::for_each(roots, visit);
  // The list is its own queue, so it grows during the loop.
  for (std::size_t next = 0; next < nodes_.size(); ++next) {
    std::ranges::for_each(node_of(nodes_[next]).inputs, visit);
  }

  std::ranges::sort(nodes_, {}, [](const Tensor& x) { return TensorAccess::pointer(x)->serial; });
  for (int position = 0; position < std::ssize(nodes_); ++position) positions_[&node_of(nodes_[position])] = position;
}

int Subgraph::find(const Tensor& x) const {
  const auto found = positions_.find(&node_of(x));
  return found != positions_.end() ? found->second : -1;
}

}  // namespace weft::detail
