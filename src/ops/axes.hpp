#pragma once

// What ops that work along axes have in common.

#include "ops/building.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

/// The axes in `mask`, in rising order.
inline std::vector<int> axes_in(AxisMask mask) {
  std::vector<int> axes;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (has_axis(mask, axis)) axes.push_back(axis);
  }
  return axes;
}

inline Axes every_axis(const Tensor& x) { return axes_in(all_axes(x.rank())); }

inline Tensor flattened(const Tensor& x) { return reshape(x, {x.size()}); }

/// Python's `start:stop:step` on an axis of this length: the range, as if on axis 0, and how many positions it has.
std::pair<SliceRange, std::int64_t> resolve_slice(std::string_view caller, std::int64_t length, std::int64_t start,
                                                  std::int64_t stop, std::int64_t step);

/// The int64 positions on `axis`, shaped to broadcast against `x`, and on its device.
inline Tensor positions_on(const Tensor& x, int axis) {
  return iota(reduced_shape(x.shape(), ~axis_bit(axis)), DType::i64, x);
}

/// `x` in the dtype of its sums and products: bools and integers widen to 64 bits.
inline Tensor as_total(const Tensor& x) {
  if (is_unsigned_integer(x.dtype())) return x.to(DType::u64);
  return is_signed_integer(x.dtype()) || x.dtype() == DType::boolean ? x.to(DType::i64) : x;
}

}  // namespace weft::detail
