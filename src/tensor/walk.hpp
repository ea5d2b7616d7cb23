#pragma once

#include <unordered_map>

#include "tensor/node.hpp"

namespace weft::detail {

/// The part of the graph that belongs to one scope and leads to some roots. Every pass over a graph starts here.
class Subgraph {
 public:
  Subgraph(std::span<const Tensor> roots, const Scope& scope);

  /// In the order they were made, so inputs come before their users.
  const std::vector<Tensor>& nodes() const { return nodes_; }
  /// The position of `x` in `nodes()`, or -1.
  int find(const Tensor& x) const;

 private:
  std::vector<Tensor> nodes_;
  std::unordered_map<const Node*, int> positions_;
};

}  // namespace weft::detail
