#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cpu/interpreter/tile_program.hpp"

namespace weft::detail::cpu {

/// What a kernel runs with. Nothing is allocated once this exists.
struct RunMemory {
  const std::intptr_t* slots;  // as in TaskMemory
  std::byte* scratch = nullptr;
  std::int64_t scratch_stride = 0;  // from one task's scratch memory to the next
  int threads = 1;
  std::byte* shared = nullptr;     // scratch memory that all of a kernel's tasks use
  std::uint64_t callers_mode = 0;  // see FloatMode
  KernelTime* times = nullptr;     // of the kernels that are about to run, or null
  Lookahead* lookahead = nullptr;  // only for the first task
  std::byte* prepared = nullptr;   // see `keep_prepared`
  /// If not null, it has what `prepared` is for each kernel, whose parts then need not lie together.
  std::byte* const* prepared_by_kernel = nullptr;

  bool has_failed() const { return reinterpret_cast<const Failure*>(slots[Origin::kFailure])->check >= 0; }
  TaskMemory for_task(int index) const { return {slots, scratch + index * scratch_stride}; }
  std::byte* address(const Access& access) const {
    return reinterpret_cast<std::byte*>(slots[access.slot] + access.offset);
  }
};

class CodePool;

class CpuKernel {
 public:
  virtual ~CpuKernel() = default;
  virtual void run(const RunMemory& memory) const = 0;
  /// Per task.
  virtual std::int64_t scratch_bytes() const = 0;
  virtual std::int64_t shared_bytes() const { return 0; }

  /// Lets a kernel do once what depends only on slots that stay the same from run to run. Returns the bytes that it
  /// keeps for that, from `offset` on in the prepared memory.
  virtual std::int64_t keep_prepared(const std::vector<bool>& /*fixed_slots*/, std::int64_t /*offset*/) { return 0; }
  virtual void prepare(const RunMemory& /*memory*/) const {}
};

std::unique_ptr<CpuKernel> make_kernel(const Region& region, const VectorKernels& kernels);
/// `b_is_fixed` says that the right operand stays the same for many runs. Without a `pool`, no code is generated.
std::unique_ptr<CpuKernel> make_kernel(const Product& product, const VectorKernels& kernels, bool b_is_fixed,
                                       CodePool* pool);
std::unique_ptr<CpuKernel> make_kernel(const Scatter& scatter, const VectorKernels& kernels);
std::unique_ptr<CpuKernel> make_kernel(const SlidingWindow& sliding, const VectorKernels& kernels);
std::unique_ptr<CpuKernel> make_kernel(const PlanLoop& loop, const VectorKernels& kernels, CodePool* pool);
std::unique_ptr<CpuKernel> make_kernel(const HostCall& call, const VectorKernels& kernels);

/// Null unless the convolution has enough channels.
std::unique_ptr<CpuKernel> make_unfolded_kernel(const SlidingWindow& sliding, const VectorKernels& kernels);
/// Null unless the pooling fits `Pairs`.
std::unique_ptr<CpuKernel> make_pair_kernel(const SlidingWindow& sliding, const FloatKernels& kernels);

/// A Plan's kernels, ready to run.
class KernelList {
 public:
  /// `fixed_slots` is empty, unless some slots hold the same values at every run after a `prepare`.
  /// The body of a loop adds its code to the `outer_pool` of the Plan around it.
  KernelList(const Plan& plan, const VectorKernels& vector, const std::vector<bool>& fixed_slots = {},
             CodePool* outer_pool = nullptr, bool generates_products = true);

  std::size_t size() const { return kernels_.size(); }

  /// Fills the prepared memory from the fixed slots: all of it, or one kernel's part.
  void prepare(const RunMemory& memory) const;
  void prepare(const RunMemory& memory, std::size_t kernel) const { kernels_[kernel]->prepare(memory); }

  /// Runs the kernels [first, last).
  void run(const RunMemory& memory, std::size_t first, std::size_t last) const {
    if (memory.times != nullptr || memory.prepared_by_kernel != nullptr) return run_apart(memory, first, last);
    for (std::size_t index = first; index < last; ++index) kernels_[index]->run(memory);
  }
  void run(const RunMemory& memory) const { run(memory, 0, size()); }

  std::int64_t scratch_bytes = 0;  // per task
  std::int64_t shared_bytes = 0;
  std::int64_t prepared_bytes = 0;
  /// Where each kernel's part of the prepared memory starts, and where the last ends.
  std::vector<std::int64_t> prepared_offsets{0};

 private:
  /// Gives each kernel a RunMemory of its own.
  void run_apart(const RunMemory& memory, std::size_t first, std::size_t last) const;

  std::shared_ptr<CodePool> pool_;
  std::vector<std::unique_ptr<CpuKernel>> kernels_;
  std::vector<std::size_t> rows_;  // per kernel: its place in the KernelTable
};

/// Per kernel of a Plan: its place in the KernelTable.
std::vector<std::size_t> first_rows(const Plan& plan);

/// Runs a cast or an `accumulate_loop` on `count` contiguous elements. `dtype` is that of an accumulator.
void run_loop(LoopFunction function, DType dtype, std::byte* to, std::byte* from, std::int64_t count);

/// Combines in order the totals that each of `tasks` has made in `dtype`, and writes the result.
void combine_totals(const Totals& totals, DType dtype, const RunMemory& memory, int tasks);

/// For `count` elements of float32 or float64.
void add_to(DType dtype, std::byte* totals, const std::byte* terms, std::int64_t count);

/// The room for the addresses of a Plan's slots, and of the Failure.
inline std::int64_t slot_table_bytes(const Plan& plan) {
  return round_up((plan.arena_slot() + 2) * std::int64_t{sizeof(std::intptr_t)}, 64);
}

/// The share of each cache that one operand may count on.
inline constexpr std::int64_t kL1Bytes = 16 << 10;
inline constexpr std::int64_t kL2Bytes = 256 << 10;

/// The longest row that a tile holds whole, unless it reduces that row.
inline constexpr std::int64_t kMaxRow = 4096;

/// A block size that cuts `total` into the fewest blocks of about `limit` at most, as evenly as possible. It is rounded
/// up to a multiple of `multiple`, but never exceeds `total`.
inline std::int64_t even_block(std::int64_t total, std::int64_t limit, std::int64_t multiple) {
  return std::min(total, round_up(ceil_div(total, ceil_div(total, limit)), multiple));
}

inline constexpr std::array<std::int64_t, kMaxRank> kFirstPosition{};

/// Writes the position on the first `rank` axes of `shape` that comes `flat`-th in row-major order.
inline void unravel(std::int64_t flat, const Shape& shape, int rank, std::int64_t* position) {
  for (int axis = rank - 1; axis >= 0; --axis) {
    position[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
}

inline std::int64_t offset_at(const std::int64_t* position, const Strides& strides, int rank) {
  std::int64_t offset = 0;
  for (int axis = 0; axis < rank; ++axis) offset += position[axis] * strides[axis];
  return offset;
}

}  // namespace weft::detail::cpu
