#pragma once

// Products of many factors, in which no partial product overflows or underflows unless the result does.

#include "weft/ops/operand.hpp"

namespace weft::detail {

/// The product of each row of a matrix. Nothing divides, so derivatives are exact at zeros.
Tensor row_products(const Tensor& x);

/// The product of every prefix of `axis`.
Tensor running_products(const Tensor& x, int axis);

/// The sum of every prefix of `axis`.
Tensor running_sums(const Tensor& x, int axis);

/// The *level* of a float is the power of 2^512 that is nearest to it, or of 2^64 for float32. These are not rounded,
/// and are 0 where the element is 0 or not finite. They are constants to derivatives.
Tensor levels_of(const Tensor& x);

/// `x` times 2^512 or 2^64 to the power of whole `levels`, which is exact unless it leaves the range.
Tensor raised_by(Tensor x, const Tensor& levels);

}  // namespace weft::detail
