#pragma once

#include <algorithm>
#include <deque>
#include <queue>

#include "tensor/node.hpp"

namespace weft::detail {

/// The recorded nodes that lead to some roots, in the order they were made. Every pass over a graph starts here.
/// It holds its nodes, which are known by their position; -1 stands for one that was left out.
class Subgraph {
 public:
  /// Goes from a node to its input number `i` if `follows(node, i)`, and takes that in if `includes(input)`.
  template <class Includes, class Follows>
  Subgraph(std::span<const Tensor> roots, Includes includes, Follows follows) : root_count_(roots.size()) {
    // The latest node leaves the queue first. All of its users have been seen by then, so its entries leave together.
    std::priority_queue<Reference> queue;
    const auto refer = [&](const Tensor& x, bool is_wanted) {
      const Node& node = node_of(x);
      if (is_wanted && includes(node)) queue.push({node.serial, &x, sources_.size()});
      sources_.push_back(-1);
    };
    for (const Tensor& root : roots) refer(root, true);
    for (std::uint64_t last = 0; !queue.empty();) {
      const Reference next = queue.top();
      queue.pop();
      if (std::exchange(last, next.serial) != next.serial) {
        const Node& node = node_of(*next.tensor);
        entries_.push_back({*next.tensor, static_cast<int>(sources_.size()), static_cast<int>(node.inputs.size())});
        for (std::size_t input = 0; input < node.inputs.size(); ++input)
          refer(node.inputs[input], follows(node, input));
      }
      sources_[next.source] = size() - 1;
    }
    std::ranges::reverse(entries_);
    for (int& source : sources_) source = source < 0 ? -1 : size() - 1 - source;
  }

  int size() const { return static_cast<int>(entries_.size()); }
  const Tensor& operator[](int position) const { return entries_[position].tensor; }
  /// Lets go of a node, so that it can be freed.
  Tensor take(int position) { return std::move(entries_[position].tensor); }

  /// The position of each root, and of each input of a node.
  std::span<int> roots() { return std::span(sources_).first(root_count_); }
  std::span<int> sources(int position) {
    return std::span(sources_).subspan(entries_[position].first_source, entries_[position].input_count);
  }

 private:
  struct Reference {
    std::uint64_t serial;
    const Tensor* tensor;
    std::size_t source;

    bool operator<(const Reference& other) const { return serial < other.serial; }
  };

  struct Entry {
    Tensor tensor;
    int first_source;
    int input_count;
  };

  std::deque<Entry> entries_;
  std::vector<int> sources_;
  std::size_t root_count_;
};

/// Whether a node is recorded, and was computed after `next_serial` gave `start`.
inline bool is_made_since(std::uint64_t start, const Node& node) {
  const Node& maker = node.op == Op::result ? node_of(node.inputs[0]) : node;
  return maker.serial > start && node.op != Op::input && node.op != Op::transfer && node.scopes.any_open();
}

}  // namespace weft::detail
