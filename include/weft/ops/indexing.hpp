#pragma once

#include "weft/ops/elementwise.hpp"

namespace weft {

// Indices are integers, and negative ones count from the end. One that is out of range throws, also under `jit`.

/// Picks positions on one axis. In the result, the axes of `indices` stand in its place.
Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis = 0);

/// Picks a position on `axis` for each element of `indices`, which has the rank of `x`. The other axes broadcast.
Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis = -1);

// These give `x` with new values at the elements that `take` or `take_along_axis` would pick. The updates broadcast
// to the shape of that pick, and dtypes combine as in `where`.

/// Overwrites. Where an index is repeated, the last update wins and gets the whole gradient.
Tensor put(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis = 0);
Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis = -1);

/// Adds. Where an index is repeated, every update counts.
Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis = 0);
Tensor scatter_add_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis = -1);

/// Adds a last axis of size `classes` that is 1 at each label and 0 elsewhere. A negative label is out of range.
Tensor one_hot(const Tensor& labels, std::int64_t classes, std::optional<DType> dtype = {});

}  // namespace weft
