#pragma once

// Turns a Region into loops of Code. The last axis gets the lanes of the vectors.

#include "codegen/nest/memory.hpp"

namespace weft::detail {

/// The rounding error of a longer sum in float32 would show.
inline constexpr std::int64_t kLongestFloat32Sum = 256;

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

/// Whether machine code can be generated for every step.
bool can_generate(const Region& region);

/// With at least one axis. If its reductions are not of whole, short rows, they have become totals: see Step::reduced.
Region normalised(Region region);
/// The most terms that the code adds to one float32 total, one after the other.
std::int64_t longest_float32_sum(const Region& region, int vector_bytes);

/// Adds the Code for a normalised Region. It uses the scratch memory from `scratch_bytes` on, and advances that.
void add_region(Memory& memory, const Region& region, const NestOptions& options, std::int64_t& scratch_bytes);

}  // namespace weft::detail
