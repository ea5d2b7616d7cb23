#pragma once

#include "compiler/plan.hpp"
#include "core/program.hpp"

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
};

struct CompileOptions {
  /// The first `update_count` outputs overwrite the first `update_count` inputs, whose Specs they have.
  int update_count = 0;
  /// One per input, or none if all are contiguous.
  std::vector<Strides> input_strides{};
  bool flush_denormals = false;
  int first_check = 0;
};

/// The passes, in order: legalise, simplify, optimise_loops, resolve_views, fuse, schedule, lower, plan_memory.
Plan compile(const Program& program, const CompileOptions& options, const Target& target);

}  // namespace weft::detail
