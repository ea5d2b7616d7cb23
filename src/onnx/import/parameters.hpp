#pragma once

// ONNX stores weights, running statistics and constants alike, as initializers. This tells them apart.

#include "onnx/format/graph.hpp"

namespace weft::detail::onnx {

struct Parameter {
  /// Among the initializers of the main graph.
  std::size_t index;
  /// Its name, unless a Tree cannot have that beside the others.
  std::string path;
};

/// Those that are `wanted` are parameters whatever they look like.
std::vector<Parameter> find_parameters(const File& file, const Names& wanted);

}  // namespace weft::detail::onnx
