#include "backend/cpu/generated/kernels.hpp"

#include <algorithm>
#include <bit>

#include "backend/cpu/interpreter/scalar_loops.hpp"
#include "codegen/nest/loop.hpp"
#include "codegen/nest/nest.hpp"
#include "codegen/nest/operations.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

/// Whether the interpreter's vectors are wider, and the work is long enough for that to count.
bool gains_from_wider_vectors(const Region& region, const VectorKernels& kernels, const CodePool& pool) {
  return kernels.f32.lanes * size_of(DType::f32) > pool.vector_bytes() && region.domain.elements() >= 256 &&
         region.domain[-1] >= kernels.f32.lanes;
}

/// The interpreter calls a scalar loop once for a whole tile, and keeps the tiles of a transpose in the cache.
bool suits_interpreter(const Region& region, const VectorKernels& kernels, const CodePool& pool) {
  const auto is_slow = [&](const Step& step) {
    if (step.op == Op::input) {
      const Strides& strides = step.access.strides;
      return strides.rank() > 1 && strides[-2] == 1 && std::abs(strides[-1]) >= 64 && region.domain[-1] > 256;
    }
    return !step.operands.empty() && needs_call(step.op, region.steps[step.operands.back()].dtype, step.dtype);
  };
  return (region.domain.elements() >= 64 && std::ranges::any_of(region.steps, is_slow) && region.steps.size() < 32) ||
         gains_from_wider_vectors(region, kernels, pool);
}

/// Threads share the first axis. Each has totals of its own in its scratch memory, which are combined at the end.
class GeneratedRegion final : public CpuKernel {
 public:
  GeneratedRegion(Region region, CodePool& pool) : rows_(region.domain[0]) {
    const bool is_ordered = std::ranges::count(region.steps, Op::require, &Step::op) > 0 ||
                            std::ranges::any_of(region.stores, [](const Store& store) { return store.index >= 0; });
    if (!is_ordered && !has_axis(region.axes, 0)) work_ = region.domain.elements() * (std::ssize(region.steps) + 1);
    const bool is_shared = task_count(work_, 2) > 1;
    const bool widens = longest_float32_sum(region, pool.vector_bytes()) > kLongestFloat32Sum;
    int64_t totals_bytes = 0;
    if (is_shared || widens) totals_bytes = move_totals(region, widens);
    function_ = pool.add("region", region.domain, [&](Memory& memory, LineId ranges, int64_t& scratch_bytes) {
      scratch_bytes = totals_bytes;
      add_region(memory, region, {pool.vector_bytes(), is_shared ? axis_bit(0) : 0, ranges}, scratch_bytes);
    });
    is_one_call_ = !is_shared && totals_.empty();
  }

  int64_t scratch_bytes() const override { return function_.scratch_bytes; }

  void run(const RunMemory& memory) const override {
    if (is_one_call_) return function_(memory.slots, memory.scratch);
    const auto tasks = static_cast<int>(std::min<int64_t>(task_count(work_, memory.threads), rows_));
    parallel(tasks, [&](Task task) {
      const std::array range{task.begin(rows_), task.end(rows_)};
      function_(memory.slots, memory.for_task(task.index).scratch, range.data());
    });
    for (const auto& [totals, dtype] : totals_) combine_totals(totals, dtype, memory, tasks);
  }

 private:
  /// Has the Region make its totals in scratch memory, with `widens` in float64. Returns the bytes that they take.
  int64_t move_totals(Region& region, bool widens) {
    int64_t bytes = 0;
    for (Store& store : region.stores) {
      Step total = region.steps[store.step];
      if (!is_total(total)) continue;
      int64_t count = 1;
      for (int axis = 0; axis < region.domain.rank(); ++axis)
        count *= store.access.strides[axis] != 0 ? region.domain[axis] : 1;
      const DType dtype = widens ? accumulator_dtype(total.op, total.dtype) : total.dtype;
      totals_.emplace_back(Totals{total.op, total.dtype, bytes, count, store.access}, dtype);
      store.access = {Memory::kScratchSlot, bytes, store.access.strides};
      bytes += round_up(count * size_of(dtype), 64);
      if (dtype == total.dtype) continue;
      // The old step becomes the cast, since nothing else uses a total.
      region.steps[store.step] = {Op::cast, dtype, false, total.operands};
      region.steps.push_back({total.op, dtype, false, {store.step}});
      store.step = static_cast<int>(region.steps.size()) - 1;
    }
    return bytes;
  }

  int64_t rows_;
  int64_t work_ = 0;
  bool is_one_call_ = false;
  std::vector<std::pair<Totals, DType>> totals_;  // each with the dtype that it is made in
  GeneratedFunction function_;
};

/// The function leaves the number of steps that it took at the start of the scratch memory.
class GeneratedLoop final : public CpuKernel {
 public:
  GeneratedLoop(const PlanLoop& loop, CodePool& pool) : inner_rows_(first_rows(*loop.body)) {
    function_ = pool.add("loop", {loop.length}, [&](Memory& memory, LineId /*ranges*/, int64_t& scratch_bytes) {
      scratch_bytes = 64;
      const LineId steps = add_plan_loop(memory, loop, pool.vector_bytes(), scratch_bytes);
      memory.store({Memory::kScratchSlot, memory.locate(Memory::kScratchSlot), DType::i64}, steps);
    });
  }

  int64_t scratch_bytes() const override { return function_.scratch_bytes; }

  void run(const RunMemory& memory) const override {
    if (memory.has_failed()) return;
    function_(memory.slots, memory.scratch);
    if (memory.times == nullptr) return;
    for (const std::size_t row : inner_rows_) memory.times[row].calls += *reinterpret_cast<int64_t*>(memory.scratch);
  }

 private:
  std::vector<std::size_t> inner_rows_;
  GeneratedFunction function_;
};

}  // namespace

std::unique_ptr<CpuKernel> generate_kernel(const Region& region, const VectorKernels& kernels, CodePool& pool) {
  if (!can_generate(region)) return nullptr;
  Region normal = normalised(region);
  const bool has_long_sums = longest_float32_sum(normal, pool.vector_bytes()) > kLongestFloat32Sum;
  if (!needs_generation(region) && (has_long_sums || suits_interpreter(normal, kernels, pool))) return nullptr;
  return std::make_unique<GeneratedRegion>(std::move(normal), pool);
}

std::unique_ptr<CpuKernel> generate_kernel(const PlanLoop& loop, CodePool& pool) {
  return suits_generation(loop, pool.vector_bytes()) ? std::make_unique<GeneratedLoop>(loop, pool) : nullptr;
}

ProductEpilogue::ProductEpilogue(const Region& epilogue, TileShape tile, const VectorKernels& kernels, CodePool* pool)
    : tile_(tile), outer_rank_(epilogue.domain.rank() - 2) {
  if (pool == nullptr || !can_generate(epilogue) || suits_interpreter(epilogue, kernels, *pool)) {
    program_ = translate(epilogue, tile, kernels);
    return;
  }
  Region region = epilogue;
  for (Step& step : region.steps) {
    if (step.op != Op::matmul) continue;
    element_bytes_ = size_of(step.dtype);
    step.op = Op::input;
    step.access = {Memory::kProductSlot, 0, splice(zero_strides(outer_rank_), outer_rank_, 0, {tile.columns, 1})};
  }
  NestOptions options{pool->vector_bytes(), all_axes(outer_rank_ + 2) & ~unit_axes(region.domain)};
  if (tile.columns == region.domain[-1]) options.ranged_axes &= all_axes(outer_rank_ + 1);
  options.granule = tile.columns & -tile.columns;
  function_ = pool->add("epilogue", region.domain, [&](Memory& memory, LineId ranges, int64_t& scratch_bytes) {
    options.ranges = ranges;
    add_region(memory, region, options, scratch_bytes);
  });
}

void ProductEpilogue::run(const TaskMemory& memory, const Tile& tile) const {
  if (!function_) return program_.run(memory, tile);
  std::array<int64_t, 2 * kMaxRank + 1> arguments;
  int64_t* next = arguments.data();
  // Where the product's first element would be, if all of it lay like this tile.
  *next++ = reinterpret_cast<std::intptr_t>(memory.product) - (tile.row * tile_.columns + tile.column) * element_bytes_;
  const auto add_range = [&](int64_t first, int64_t count) {
    *next++ = first;
    *next++ = first + count;
  };
  for (int axis = 0; axis < outer_rank_; ++axis) add_range(tile.outer[axis], 1);
  add_range(tile.row, tile.shape.rows);
  add_range(tile.column, tile.shape.columns);
  (*function_)(memory.slots, memory.scratch, arguments.data() + 1);
}

}  // namespace weft::detail::cpu
