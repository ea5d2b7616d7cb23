#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// The numbers from 0 to below `count` in a random order, as int64 on the CPU.
Tensor permutation(const Tensor& key, std::int64_t count);

}  // namespace weft::detail
