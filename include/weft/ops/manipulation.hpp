#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

// All but `concat` and `stack` give views. `reshape` copies only when strides cannot describe the result.

/// One size may be -1, and is then inferred.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Swaps the last two axes. A tensor with fewer is returned as it is.
Tensor transpose(const Tensor& x);
/// The same, but fewer than two axes are an error.
Tensor matrix_transpose(const Tensor& x);
/// Axis i of the result is axis `order[i]` of `x`.
Tensor permute_dims(const Tensor& x, const Axes& order);
/// Moves the axes `source` to the places `destination`. The others keep their order.
Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination);
/// Reverses the given axes, or all of them.
Tensor flip(const Tensor& x);
Tensor flip(const Tensor& x, const Axes& axes);
Tensor broadcast_to(const Tensor& x, const Shape& shape);
/// The shape that all of `shapes` broadcast to.
Shape broadcast_shapes(const std::vector<Shape>& shapes);
std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& arrays);
/// Inserts axes of size 1, which become the axes `axes` of the result.
Tensor expand_dims(const Tensor& x, const Axes& axes);
/// Removes axes of size 1.
Tensor squeeze(const Tensor& x, const Axes& axes);
/// Python's `start:stop:step` on one axis: negative bounds count from the end, and bounds are clipped to the axis.
Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop, std::int64_t step = 1);

/// The order of a grid's axes: `ij` is that of the arguments, and `xy` swaps the first two.
enum class Indexing : std::uint8_t { xy, ij };

struct MeshgridOptions {
  Indexing indexing = Indexing::xy;
};

/// Each of the vectors `coordinates`, broadcast over the grid that they span.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates, MeshgridOptions options = {});

/// Joins tensors along an existing axis.
Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis = 0);
/// Joins tensors along a new axis.
Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis = 0);

}  // namespace weft
