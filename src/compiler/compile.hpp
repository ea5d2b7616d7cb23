#pragma once

#include "compiler/plan/plan.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// What a back end's kernels can do.
struct Target {
  /// The longest reduction whose result can be used in the kernel that computes it.
  std::int64_t max_fused_row = 4096;
  /// Whether that holds over any axes, or only over the last.
  bool fuses_after_any_axes = false;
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

struct CompileOptions {
  /// The first `update_count` outputs overwrite the first `update_count` inputs, whose Specs they have.
  int update_count = 0;
  /// One per input, or none if all are contiguous.
  std::vector<Strides> input_strides{};
  int first_check = 0;
};

Plan compile(const Program& program, const CompileOptions& options, const Target& target);

}  // namespace weft::detail
