#pragma once

// What PyTorch's exporters say about a module's parameters, and what they have done to them.

#include "onnx/format/graph.hpp"

namespace weft::detail::onnx {

/// Whether each stored tensor is a parameter, where the file says so. One that the exporter computed from parameters,
/// such as a transposed weight, is a parameter too.
std::map<std::string, bool> verdicts_of_pytorch(const Graph& graph);

/// The exporters store equal parameters once, and a tied one that is also used transposed twice. Training would then
/// tie the first kind and untie the second. This undoes both, and changes no value.
void restore_ties_of_pytorch(File& file);

}  // namespace weft::detail::onnx
