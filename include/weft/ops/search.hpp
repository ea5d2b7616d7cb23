#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

/// Where a value goes among its equals.
enum class Side : std::uint8_t { left, right };

struct SearchOptions {
  Side side = Side::left;
  /// If given, the positions that put the searched vector in order, as from `argsort`.
  Tensor sorter{};
};

/// For each of `values`, the int64 position at which it would keep the vector `sorted` in rising order, NaN being last.
Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options = {});

/// At each of `x`, the height of the broken line through the points (`knots`, `heights`). Beyond the first and the last
/// knot the line is flat. The knots must not fall. At a knot, the slope is that to its right.
Tensor interp(const Tensor& x, const Tensor& knots, const Tensor& heights);

}  // namespace weft
