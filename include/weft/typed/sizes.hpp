#pragma once

// The shape rules of the typed ops, for the compiler to run.

#include <utility>

#include "weft/core/shape.hpp"

namespace weft::typed {

/// A size that is known, and checked, only when the program runs.
inline constexpr std::int64_t dynamic = -1;

}  // namespace weft::typed

namespace weft::detail {

/// A shape that can be a template argument.
struct Sizes {
  constexpr Sizes() = default;
  constexpr Sizes(std::initializer_list<std::int64_t> all) {
    for (const std::int64_t size : all) push_back(size);
  }

  /// What a rule gives when its operands do not fit.
  static constexpr Sizes invalid() {
    Sizes sizes;
    sizes.is_valid = false;
    return sizes;
  }

  constexpr void push_back(std::int64_t size) { values[static_cast<std::size_t>(rank++)] = size; }
  constexpr bool has_axis(std::int64_t axis) const { return axis >= -rank && axis < rank; }
  /// A negative axis counts from the end.
  constexpr std::int64_t index_of(std::int64_t axis) const { return axis < 0 ? axis + rank : axis; }
  constexpr std::int64_t operator[](std::int64_t axis) const {
    return values[static_cast<std::size_t>(index_of(axis))];
  }

  constexpr Sizes without_last(int count) const {
    Sizes first;
    for (int axis = 0; axis < rank - count; ++axis) first.push_back((*this)[axis]);
    return first;
  }
  constexpr int count(std::int64_t size) const {
    int found = 0;
    for (int axis = 0; axis < rank; ++axis) found += (*this)[axis] == size ? 1 : 0;
    return found;
  }
  /// Of the sizes that are not dynamic.
  constexpr std::int64_t product() const {
    std::int64_t all = 1;
    for (int axis = 0; axis < rank; ++axis) all *= (*this)[axis] == typed::dynamic ? 1 : (*this)[axis];
    return all;
  }

  std::array<std::int64_t, kMaxRank> values{};
  int rank = 0;
  bool is_valid = true;
};

constexpr bool may_equal(std::int64_t a, std::int64_t b) {
  return a == b || a == typed::dynamic || b == typed::dynamic;
}

constexpr bool may_equal(const Sizes& a, const Sizes& b) {
  bool equal = a.rank == b.rank;
  for (int axis = 0; equal && axis < a.rank; ++axis) equal = may_equal(a[axis], b[axis]);
  return equal;
}

/// Whether every shape that fits `narrow` fits `wide`.
constexpr bool always_fits(const Sizes& narrow, const Sizes& wide) {
  bool fits = narrow.rank == wide.rank;
  for (int axis = 0; fits && axis < wide.rank; ++axis)
    fits = wide[axis] == narrow[axis] || wide[axis] == typed::dynamic;
  return fits;
}

constexpr Sizes broadcast_sizes(const Sizes& a, const Sizes& b) {
  Sizes result;
  for (int axis = -(a.rank > b.rank ? a.rank : b.rank); axis < 0; ++axis) {
    const std::int64_t x = a.has_axis(axis) ? a[axis] : 1;
    const std::int64_t y = b.has_axis(axis) ? b[axis] : 1;
    if (x != 1 && y != 1 && !may_equal(x, y)) return Sizes::invalid();
    result.push_back(x == 1 || (x == typed::dynamic && y != 1) ? y : x);
  }
  return result;
}

constexpr Sizes matmul_sizes(const Sizes& a, const Sizes& b) {
  if (a.rank == 0 || b.rank == 0 || !may_equal(a[-1], b[b.rank > 1 ? -2 : -1])) return Sizes::invalid();
  Sizes result = broadcast_sizes(a.without_last(2), b.without_last(2));
  if (a.rank > 1) result.push_back(a[-2]);
  if (b.rank > 1) result.push_back(b[-1]);
  return result;
}

/// `to` may have one dynamic size, which is inferred.
constexpr bool can_reshape(const Sizes& from, const Sizes& to) {
  const bool is_open = from.count(typed::dynamic) > 0;
  if (to.count(typed::dynamic) > 0) {
    return to.count(typed::dynamic) == 1 && to.product() > 0 && (is_open || from.product() % to.product() == 0);
  }
  return is_open && from.product() > 0 ? to.product() % from.product() == 0 : from.product() == to.product();
}

/// `axes` as they are counted from the front. They must be axes of `sizes`, and distinct.
constexpr Sizes resolved_axes(const Sizes& sizes, const Sizes& axes) {
  Sizes result;
  for (int position = 0; position < axes.rank; ++position) {
    if (!sizes.has_axis(axes[position]) || result.count(sizes.index_of(axes[position])) > 0) return Sizes::invalid();
    result.push_back(sizes.index_of(axes[position]));
  }
  return result;
}

constexpr Sizes permuted_sizes(const Sizes& sizes, const Sizes& order) {
  if (order.rank != sizes.rank || !resolved_axes(sizes, order).is_valid) return Sizes::invalid();
  Sizes result;
  for (int axis = 0; axis < order.rank; ++axis) result.push_back(sizes[order[axis]]);
  return result;
}

constexpr Sizes transposed_sizes(const Sizes& sizes) {
  if (sizes.rank < 2) return sizes;
  Sizes result = sizes.without_last(2);
  result.push_back(sizes[-1]);
  result.push_back(sizes[-2]);
  return result;
}

/// No axes stand for all of them.
constexpr Sizes reduced_sizes(const Sizes& sizes, const Sizes& axes, bool keepdims) {
  const Sizes reduced = resolved_axes(sizes, axes);
  Sizes result;
  result.is_valid = reduced.is_valid;
  for (int axis = 0; axis < sizes.rank; ++axis) {
    const bool goes = axes.rank == 0 || reduced.count(axis) > 0;
    if (!goes || keepdims) result.push_back(goes ? 1 : sizes[axis]);
  }
  return result;
}

}  // namespace weft::detail
