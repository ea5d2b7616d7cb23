#pragma once

#include <cstdint>

namespace weft::detail {

/// What a back end's kernels can do. Passes ask this, and never which device it is.
struct Target {
  /// The longest reduction whose result can be used in the kernel that computes it.
  std::int64_t max_fused_row = 4096;
  /// Whether that holds over any axes, or only over the last.
  bool fuses_after_any_axes = false;
  /// Whether a convolution can run the element-wise work that follows it, as its epilogue.
  bool fuses_after_convolution = false;
  /// The most loads and stores in one kernel.
  int max_accesses = 256;
  /// Whether independent kernels run at the same time. The Plan then lists their dependencies.
  bool concurrent_kernels = false;
  /// Of each temporary, in bytes.
  std::int64_t alignment = 64;
  /// Whether a product can read half types, and sum in float32.
  bool multiplies_halves = false;
  /// What the products on one block of a batch should write, to stay in the cache. With 0 a batch is never cut.
  std::int64_t block_bytes = 0;
  /// Of the vectors that a product lays along the rows of its result. 0 if narrow rows waste nothing.
  std::int64_t vector_bytes = 0;
  /// How many groups of threads can each take all the steps of a loop at the same time. 0 if starting a kernel is so
  /// cheap that a step may as well start its own.
  std::int64_t resident_groups = 0;
};

}  // namespace weft::detail
