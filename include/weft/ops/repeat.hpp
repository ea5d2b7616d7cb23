#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

/// Repeats each element in place: (a, b) becomes (a, a, b, b). Without an axis, `x` is flattened first.
Tensor repeat(const Tensor& x, std::int64_t count);
Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis);
/// With a count for each position on the axis. The counts fix the result's shape, so they are not a tensor.
Tensor repeat(const Tensor& x, const std::vector<std::int64_t>& counts, std::int64_t axis);

/// Repeats the whole: (a, b) becomes (a, b, a, b). The counts go with the last axes, and may add axes in front.
Tensor tile(const Tensor& x, const Shape& counts);

/// Moves elements to later positions, and those that leave come back at the start. Without an axis, in row-major
/// order. There is one shift for each axis, or one for all.
Tensor roll(const Tensor& x, std::int64_t shift);
Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes);

}  // namespace weft
