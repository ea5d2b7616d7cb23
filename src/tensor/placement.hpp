#pragma once

#include <optional>

#include "tensor/node.hpp"

namespace weft::detail {

/// `tensors`, with the small constants among them copied to the GPU that the others are on. A formula can then hold an
/// axis or a table of coefficients, and still run on any device. Empty if there is nothing to copy.
std::optional<std::vector<Tensor>> with_constants_moved(std::span<const Tensor> tensors);

inline std::vector<Tensor> placed_together(const std::vector<Tensor>& tensors) {
  return with_constants_moved(tensors).value_or(tensors);
}

}  // namespace weft::detail
