#pragma once

// Reductions over groups of rows. `segments` holds an integer from 0 to below `count` for each position on the first
// axis of `x`, in any order. The result has `count` rows, of which row k comes from the rows of segment k.

#include "weft/tensor/tensor.hpp"

namespace weft {

/// An empty segment gives 0. Integers widen as in `sum`.
Tensor segment_sum(const Tensor& x, const Tensor& segments, std::int64_t count);
/// An empty segment gives 1.
Tensor segment_prod(const Tensor& x, const Tensor& segments, std::int64_t count);
/// An empty segment gives NaN, as `mean` does.
Tensor segment_mean(const Tensor& x, const Tensor& segments, std::int64_t count);
/// An empty segment gives the lowest value of the dtype, which for floats is -inf.
Tensor segment_max(const Tensor& x, const Tensor& segments, std::int64_t count);
/// An empty segment gives the highest.
Tensor segment_min(const Tensor& x, const Tensor& segments, std::int64_t count);

}  // namespace weft
