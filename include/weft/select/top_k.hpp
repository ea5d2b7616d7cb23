#pragma once

#include "weft/tree/traits.hpp"

namespace weft {

struct TopKOptions {
  /// False gives the smallest.
  bool largest = true;
};

struct TopK {
  Tensor values;
  Tensor indices;
  WEFT_FIELDS(values, indices)
};

/// The `k` largest elements, the largest first, and their int64 positions. NaN counts as larger than any number, and
/// equal elements keep their order.
TopK top_k(const Tensor& x, std::int64_t k, std::int64_t axis = -1, TopKOptions options = {});

}  // namespace weft
