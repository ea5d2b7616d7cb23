#pragma once

#include <string_view>

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

struct Order {
  bool descending;
  bool puts_nan_first = false;
};

/// The int64 positions on `axis` of the first `count` elements in this order. Equal elements keep theirs.
Tensor order_along(std::string_view caller, const Tensor& x, int axis, std::int64_t count, Order order);

}  // namespace weft::detail
