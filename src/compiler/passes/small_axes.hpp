#pragma once

// Decides where unrolling pays. See unroll.hpp for what it is.

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// An axis is *small* if it has from 2 to `limit` positions, and *long* if it has more.
struct SmallAxes {
  std::int64_t limit = 0;

  bool is_small(std::int64_t size) const { return size > 1 && size <= limit; }
  bool is_long(std::int64_t size) const { return size > limit; }
  AxisMask small(const Shape& shape) const;
  std::int64_t part_count(const Shape& shape) const { return extent(shape, small(shape)); }
  /// The long axes.
  Shape part_shape(const Shape& shape) const { return without_axes(shape, small(shape) | unit_axes(shape)); }
};

struct Unrolling {
  SmallAxes axes;
  /// Per instruction. Empty if nothing is worth unrolling.
  std::vector<bool> is_unrolled{};
};

Unrolling choose_unrolling(const Program& program, const Target& target);

}  // namespace weft::detail
