#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// The value that a standard normal variable stays below with `probability`, a float64 in [1e-300, 1).
Tensor normal_quantile(const Tensor& probability);

}  // namespace weft::detail
