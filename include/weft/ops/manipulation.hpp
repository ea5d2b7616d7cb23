#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

// All but `concat` and `stack` give views. `reshape` copies only when strides cannot describe the result.

/// One size may be -1, and is then inferred.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Swaps the last two axes. A tensor with fewer is returned as it is.
Tensor transpose(const Tensor& x);
/// Axis i of the result is axis `order[i]` of `x`.
Tensor permute_dims(const Tensor& x, const Axes& order);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// Inserts an axis of size 1, which becomes axis `axis` of the result.
Tensor expand_dims(const Tensor& x, std::int64_t axis);
/// Removes axes of size 1.
Tensor squeeze(const Tensor& x, const Axes& axes);
/// Python's `start:stop:step` on one axis: negative bounds count from the end, and bounds are clipped to the axis.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// Joins tensors along an existing axis.
Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis = 0);
/// Joins tensors along a new axis.
Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis = 0);

}  // namespace weft
