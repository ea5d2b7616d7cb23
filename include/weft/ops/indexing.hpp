#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

// Indices are integers, and negative ones count from the end. One that is out of range throws, also under `jit`.

/// Picks positions on one axis. In the result, the axes of `indices` stand in its place.
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis = 0);

/// Picks a position on `axis` for each element of `indices`, which has the rank of `x`. The other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis = -1);

}  // namespace weft
