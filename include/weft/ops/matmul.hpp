#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

/// The matrix product over the last two axes; the others broadcast. A vector is a row on the left and a column on
/// the right, as in NumPy.
Tensor matmul(const Tensor& a, const Tensor& b);

/// The dot product along `axis`, which has the same size in both. The other axes broadcast, and `axis` is one of the
/// broadcast shape.
Tensor vecdot(const Tensor& a, const Tensor& b, std::int64_t axis = -1);

/// Sums products over the last `count` axes of `a` and the first `count` of `b`, or over the axes given for each. The
/// result has the other axes of `a`, then those of `b`.
Tensor tensordot(const Tensor& a, const Tensor& b, int count = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes);

}  // namespace weft
