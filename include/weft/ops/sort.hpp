#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

struct SortOptions {
  bool descending = false;
};

// In either direction, equal elements keep their order and NaN comes last. Eagerly, the order is found on the CPU.

/// Each element takes its gradient with it.
Tensor sort(const Tensor& x, std::int64_t axis = -1, SortOptions options = {});
/// The int64 positions at which `take_along_axis` finds the sorted elements.
Tensor argsort(const Tensor& x, std::int64_t axis = -1, SortOptions options = {});

}  // namespace weft
