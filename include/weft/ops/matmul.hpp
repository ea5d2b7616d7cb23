#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

/// The matrix product over the last two axes; the others broadcast. A vector is a row on the left and a column on
/// the right, as in NumPy.
Tensor matmul(const Tensor& a, const Tensor& b);

}  // namespace weft
