#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "ir/compound.hpp"

namespace weft::detail {

/// What a back end's kernels can do. Passes ask this, and never which device it is.
struct Target {
  /// The longest reduction whose result can be used in the kernel that computes it.
  std::int64_t max_fused_row = 4096;
  /// Whether such a reduction may run over any axes. If false, it must run over the last axis only.
  bool fuses_after_any_axes = false;
  /// Whether a convolution can run the element-wise work that follows it, as its epilogue.
  bool fuses_after_convolution = false;
  /// Whether convolutions run faster as products and element-wise work, on images whose channels are last.
  bool prefers_channels_last = false;
  /// The most loads and stores in one kernel.
  int max_accesses = 256;
  /// Whether independent kernels run at the same time. The Plan then lists their dependencies.
  bool concurrent_kernels = false;
  /// The alignment of each temporary in the arena, in bytes.
  std::int64_t alignment = 64;
  /// Whether a product can read half types, and sum in float32.
  bool multiplies_halves = false;
  /// Whether a product in float32 can read a large right operand, and only that, in a half type.
  bool widens_weights = false;
  /// Whether a large product packs its own copy of a fixed operand. If not, that is laid out to suit it beforehand.
  bool packs_weights = true;
  /// How many bytes the matrix products on one block of a batch should write, so that the block stays in the cache.
  /// With 0, batches are never cut into blocks.
  std::int64_t block_bytes = 0;
  /// The CPU threads among which the rows of a loop are shared.
  int threads = 1;
  /// The least work that repays a share, and the least rows, below which register tiles and vectors are partly empty.
  double least_share_work = 1 << 20;
  std::int64_t least_share_rows = 8;
  /// The most work that the shares may do together, over that of the whole loop. Each repeats what has no batch axis.
  double most_share_work = 1.25;
  /// The size in bytes of the SIMD vectors with which a matrix product fills the rows of its result. It is 0 on a
  /// device where rows shorter than a vector cost nothing extra.
  std::int64_t vector_bytes = 0;
  /// How many groups of threads can each take all the steps of a loop at the same time. 0 if starting a kernel is so
  /// cheap that a step may as well start its own.
  std::int64_t resident_groups = 0;
  /// For one GPU thread: the largest temporary that stays out of the arena, so that it can live in registers.
  std::int64_t most_own_bytes = 0;
  /// Whether hundreds of element-wise ops cost less than a call of a routine on small matrices.
  bool expands_routines = false;
  /// Gives ordinary ops and loops for any other routine, or nothing if the CPU had better run it. It may be null.
  std::optional<Program> (*lower_routine)(const HostDefinition& routine, std::span<const Spec> operands) = nullptr;
  /// The bytes in a vector of the machine code that the back end generates, or 0 if it generates none. With such code,
  /// small axes are unrolled, and Regions may be large and may have totals, concats and scatters.
  int generated_vector_bytes = 0;
  /// Whether such code reads the pieces of a concat where they lie. If not, Regions have no concats.
  bool reads_pieces = true;
};

}  // namespace weft::detail
