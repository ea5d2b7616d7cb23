#pragma once

// Turns a Region into loops of Code. The last axis gets the lanes of the vectors.

#include "codegen/nest/fitness.hpp"
#include "codegen/nest/memory.hpp"

namespace weft::detail {

struct NestOptions {
  int vector_bytes;
  /// On these axes, a call does only the positions from `ranges[2 axis]` to below `ranges[2 axis + 1]`.
  AxisMask ranged_axes = 0;
  LineId ranges = -1;
  /// If the last axis is ranged: the most positions that one iteration may take. It is a power of two.
  std::int64_t granule = 1 << 10;
  /// Whether every element gets lines of its own, at a fixed address.
  bool is_written_out = false;
};

/// Adds the Code for a normalised Region. It uses the scratch memory from `scratch_bytes` on, and advances that.
void add_region(Memory& memory, const Region& region, const NestOptions& options, std::int64_t& scratch_bytes);

}  // namespace weft::detail
