#pragma once

// A norm has a kink at 0, but its square is smooth there. The chain rule cannot see that: it would give the squared
// norm a Hessian of 0 at the origin. So where a norm, `abs`, `hypot` or `sqrt` is 0 and is multiplied by itself, the
// product is taken from what stood under the root.

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// `product`, which is a b, with its true derivatives where a root that is a factor of both is 0.
Tensor smoothed_product(const Tensor& a, const Tensor& b, const Tensor& product);

/// The same for `power`, which is `base` to an even `exponent`.
Tensor smoothed_power(const Tensor& base, int exponent, const Tensor& power);

}  // namespace weft::detail
