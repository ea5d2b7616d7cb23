// Cuts a Region into tiles, and shares them among threads.

#include <algorithm>

#include "backend/cpu/interpreter/scalar_loops.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

Region with_two_axes(Region region) {
  const int missing = std::max(2 - region.domain.rank(), 0);
  const Strides none = zero_strides(missing);
  region.domain = splice(region.domain, 0, 0, reduced_shape(none, all_axes(missing)));
  region.axes <<= missing;
  for (Step& step : region.steps) step.access.strides = splice(step.access.strides, 0, 0, none);
  for (Store& store : region.stores) store.access.strides = splice(store.access.strides, 0, 0, none);
  return region;
}

namespace {

bool computes(const Step& step) { return step.op != Op::input && step.op != Op::fill; }

TileShape choose_tile(const Region& region) {
  constexpr std::int64_t kElements = 2048;  // a few temporaries of this size stay in L1
  constexpr std::int64_t kMaxRows = 256;    // which bounds the rounding error of a sum down a tile
  const std::int64_t rows = region.domain[-2];
  const std::int64_t columns = region.domain[-1];
  const int last = region.domain.rank() - 1;

  if (has_axis(region.axes, last - 1) && !has_axis(region.axes, last)) {
    // Tall tiles leave fewer partial sums. A bare reduction has no temporaries to keep small.
    const bool is_bare = std::ranges::count_if(region.steps, computes) == 1 && region.steps[0].access.strides[-1] == 1;
    const std::int64_t width = std::min<std::int64_t>(columns, 256);
    return {std::min({rows, kMaxRows, is_bare ? kMaxRows : 2 * kElements / width}), width};
  }
  const auto is_strided = [](const Step& step) {
    return step.op == Op::input && std::abs(step.access.strides[-1]) > 1 && step.access.strides[-2] == 1;
  };
  // A square-ish tile uses all of each cache line that it reads from a transposed operand.
  const bool transposes = region.axes == 0 && std::ranges::any_of(region.steps, is_strided);
  const std::int64_t width =
      transposes ? std::min<std::int64_t>(columns, 64)
                 : (columns <= (has_axis(region.axes, last) ? kLongestRow : kMaxRow) ? columns : kElements);
  return {std::clamp<std::int64_t>(kElements / width, 1, rows), width};
}

class RegionKernel final : public CpuKernel {
 public:
  RegionKernel(const Region& region, const VectorKernels& kernels)
      : domain_(region.domain),
        program_(translate(region, choose_tile(region), kernels)),
        row_tiles_(ceil_div(domain_[-2], program_.tile.rows)),
        column_tiles_(ceil_div(domain_[-1], program_.tile.columns)),
        tiles_(extent(domain_, all_axes(program_.outer_rank)) * row_tiles_ * column_tiles_) {
    // One thread finds the first failure, whatever the timing.
    const bool can_fail = std::ranges::find(region.steps, Op::require, &Step::op) != region.steps.end();
    work_ = can_fail ? 0 : domain_.elements() * std::min<std::int64_t>(std::ssize(region.steps) + 1, 64);
  }

  std::int64_t scratch_bytes() const override { return program_.scratch_bytes; }

  void run(const RunMemory& memory) const override {
    is_one_tile() ? program_.run_first(memory.for_task(0)) : run_all(memory);
  }

 private:
  bool is_one_tile() const { return tiles_ == 1 && program_.totals.empty(); }

  [[gnu::noinline]] void run_all(const RunMemory& memory) const {
    const auto tasks = static_cast<int>(std::min<std::int64_t>(task_count(work_, memory.threads), tiles_));
    parallel(tasks, [&](Task task) { run_tiles(memory.for_task(task.index), task.begin(tiles_), task.end(tiles_)); });
    for (const Totals& totals : program_.totals)
      combine_totals(totals, accumulator_dtype(totals.op, totals.dtype), memory, tasks);
  }

  void run_tiles(const TaskMemory& memory, std::int64_t first, std::int64_t last) const {
    for (const Totals& totals : program_.totals) {
      const DType dtype = accumulator_dtype(totals.op, totals.dtype);
      dispatch(dtype, [&]<class T>(T) {
        std::fill_n(reinterpret_cast<T*>(memory.scratch + totals.offset), totals.count,
                    reduction_identity(totals.op, dtype).as<T>());
      });
    }
    const auto [rows, columns] = program_.tile;
    std::array<std::int64_t, kMaxRank> outer{};
    for (std::int64_t index = first; index < last; ++index) {
      const std::int64_t column = index % column_tiles_ * columns;
      const std::int64_t row = index / column_tiles_ % row_tiles_ * rows;
      unravel(index / column_tiles_ / row_tiles_, domain_, program_.outer_rank, outer.data());
      program_.run(
          memory,
          {outer.data(), row, column, {std::min(rows, domain_[-2] - row), std::min(columns, domain_[-1] - column)}});
    }
  }

  Shape domain_;
  TileProgram program_;
  std::int64_t row_tiles_;
  std::int64_t column_tiles_;
  std::int64_t tiles_;
  std::int64_t work_ = 0;
};

}  // namespace

std::unique_ptr<CpuKernel> make_kernel(const Region& region, const VectorKernels& kernels) {
  return std::make_unique<RegionKernel>(with_two_axes(region), kernels);
}

}  // namespace weft::detail::cpu
