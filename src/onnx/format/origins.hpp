#pragma once

// An LSTM or a Resize becomes many ops, which another runtime would run far more slowly than its own kernel. So while a
// function is traced for export, the results of such a node are composites that remember the node.

#include "onnx/format/graph.hpp"
#include "transform/leaves.hpp"

namespace weft::detail::onnx {

/// The name of those composites. Their `parameter` is a key of the Origins, and their `axes` the number of the output.
inline constexpr const char* kImported = "imported";

struct Origin {
  Node node;
  /// Of the inputs that are not left out. A transform such as `vmap` changes these, and then the node no longer fits.
  std::vector<Spec> inputs;
};

/// Collects the origins on this thread while it lives.
class Origins {
 public:
  Origins();
  Origins(const Origins&) = delete;
  Origins& operator=(const Origins&) = delete;
  ~Origins();

  /// `results`, as composites if any Origins are collecting.
  static Leaves mark(const Node& node, const Leaves& inputs, Leaves results);
  /// Null if it was collected by others.
  const Origin* find(double key) const;

 private:
  Origins* outer_;
  std::map<double, Origin> origins_;
};

}  // namespace weft::detail::onnx
