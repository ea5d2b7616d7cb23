#pragma once

// Where in a Region's domain some Code works.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// A position on one axis: a loop's counter, if there is one, plus an offset.
struct AxisPosition {
  LineId counter = -1;
  std::int64_t offset = 0;
  /// One of the positions that it may be. They all lie in the same pieces of each concat.
  std::int64_t sample = 0;
};

/// Some neighbours on the last axis, one per lane.
struct Point {
  std::array<AxisPosition, kMaxRank> first{};
  int lanes = 1;
  /// How many lanes at the end have no position of their own. They repeat other lanes, and are never stored.
  int padding = 0;
};

inline bool has_lane_stride(const Access& access) { return !access.strides.empty() && access.strides[-1] != 0; }

VectorPlace place_of(const Memory& memory, const Access& access, DType dtype, const Point& point);

/// The value of an iota in one lane of a point, as a word.
LineId add_position(CodeBuilder& builder, const Access& iota, const Point& point, int lane);

}  // namespace weft::detail
