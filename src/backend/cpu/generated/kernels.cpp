#include "backend/cpu/generated/kernels.hpp"

#include <algorithm>
#include <bit>

#include "backend/cpu/interpreter/scalar_loops.hpp"
#include "codegen/nest/loop.hpp"
#include "codegen/nest/nest.hpp"
#include "codegen/nest/product.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

/// The interpreter calls a scalar loop once for a whole tile, and keeps the tiles of a transpose in the cache.
bool suits_interpreter(const Region& region) {
  const auto is_transposed = [&](const Step& step) {
    const Strides& strides = step.access.strides;
    return step.op == Op::input && strides.rank() > 1 && strides[-2] == 1 && std::abs(strides[-1]) >= 64 &&
           region.domain[-1] > 256;
  };
  return region.domain.elements() >= 64 && region.steps.size() < 32 &&
         (has_calls(region) || std::ranges::any_of(region.steps, is_transposed));
}

/// The most positions of the first axis over which float32 totals stay accurate, or 0 if that takes float64.
int64_t accurate_rows(Region region, int vector_bytes) {
  const int64_t terms = longest_float32_sum(region, vector_bytes);
  if (terms <= kLongestFloat32Sum) return region.domain[0];
  const auto sums_rows = [&](const Store& store) {
    return store.index < 0 && (!is_total(region.steps[store.step]) || store.access.strides[0] == 0);
  };
  region.domain[0] = std::max<int64_t>(region.domain[0] * (kLongestFloat32Sum / 4) / terms, 1);
  const bool is_enough = longest_float32_sum(region, vector_bytes) <= kLongestFloat32Sum;
  return is_enough && !has_axis(region.axes, 0) && std::ranges::all_of(region.stores, sums_rows) ? region.domain[0] : 0;
}

/// Threads share the first axis. Each has totals of its own in its scratch memory, which are combined at the end. A
/// long sum in float32 is made a *batch* of rows at a time, and the batches are added in float64.
class GeneratedRegion final : public CpuKernel {
 public:
  GeneratedRegion(Region region, CodePool& pool)
      : rows_(region.domain[0]), batch_(accurate_rows(region, pool.vector_bytes())) {
    const bool is_ordered = std::ranges::count(region.steps, Op::require, &Step::op) > 0 ||
                            std::ranges::any_of(region.stores, [](const Store& store) { return store.index >= 0; });
    if (!is_ordered && !has_axis(region.axes, 0)) work_ = region.domain.elements() * (std::ssize(region.steps) + 1);
    const bool is_ranged = task_count(work_, 2) > 1 || is_batched();
    int64_t totals_bytes = 0;
    if (is_ranged || batch_ == 0) totals_bytes = move_totals(region);
    function_ = pool.add("region", region.domain, [&](Memory& memory, LineId ranges, int64_t& scratch_bytes) {
      scratch_bytes = totals_bytes;
      add_region(memory, region, {pool.vector_bytes(), is_ranged ? axis_bit(0) : 0, ranges}, scratch_bytes);
    });
    is_one_call_ = !is_ranged && totals_.empty();
  }

  int64_t scratch_bytes() const override { return function_.scratch_bytes; }

  void run(const RunMemory& memory) const override {
    if (is_one_call_) return function_(memory.slots, memory.scratch);
    const auto tasks = static_cast<int>(std::min<int64_t>(task_count(work_, memory.threads), rows_));
    parallel(tasks, [&](Task task) { run_rows(memory.for_task(task.index), task.begin(rows_), task.end(rows_)); });
    for (const OwnTotals& own : totals_) combine_totals(own.totals, own.dtype, memory, tasks);
  }

 private:
  struct OwnTotals {
    Totals totals;
    DType dtype;  // that they are made in
    int64_t batch_offset;
  };

  bool is_batched() const { return batch_ > 0 && batch_ < rows_; }

  void run_rows(const TaskMemory& memory, int64_t begin, int64_t end) const {
    const int64_t step = is_batched() ? batch_ : end - begin;
    for (int64_t first = begin; first < end; first += step) {
      const std::array range{first, std::min(first + step, end)};
      function_(memory.slots, memory.scratch, range.data());
      if (!is_batched()) return;
      for (const auto& [totals, dtype, batch_offset] : totals_) {
        run_loop(first == begin ? cast_loop(totals.dtype, dtype) : accumulate_loop(totals.op, totals.dtype), dtype,
                 memory.scratch + totals.offset, memory.scratch + batch_offset, totals.count);
      }
    }
  }

  /// Has the Region make its totals in scratch memory. Returns the bytes that they take.
  int64_t move_totals(Region& region) {
    int64_t bytes = 0;
    for (Store& store : region.stores) {
      Step total = region.steps[store.step];
      if (!is_total(total)) continue;
      int64_t count = 1;
      for (int axis = 0; axis < region.domain.rank(); ++axis)
        count *= store.access.strides[axis] != 0 ? region.domain[axis] : 1;
      const DType dtype = batch_ < rows_ ? accumulator_dtype(total.op, total.dtype) : total.dtype;
      const int64_t room = round_up(count * size_of(dtype), 64);
      totals_.push_back({{total.op, total.dtype, bytes, count, store.access}, dtype, bytes + room});
      if (is_batched()) bytes += room;
      store.access = {Memory::kScratchSlot, bytes, store.access.strides};
      bytes += room;
      if (dtype == total.dtype || is_batched()) continue;
      // The old step becomes the cast, since nothing else uses a total.
      region.steps[store.step] = {Op::cast, dtype, false, total.operands};
      region.steps.push_back({total.op, dtype, false, {store.step}});
      store.step = static_cast<int>(region.steps.size()) - 1;
    }
    return bytes;
  }

  int64_t rows_;
  int64_t batch_;
  int64_t work_ = 0;
  bool is_one_call_ = false;
  std::vector<OwnTotals> totals_;
  GeneratedFunction function_;
};

class GeneratedProduct final : public CpuKernel {
 public:
  GeneratedProduct(const Product& product, CodePool& pool)
      : function_(pool.add("product", product.epilogue.domain, [&](Memory& memory, LineId /*ranges*/, int64_t& bytes) {
          add_product(memory, product, pool.vector_bytes(), bytes);
        })) {}

  int64_t scratch_bytes() const override { return function_.scratch_bytes; }
  void run(const RunMemory& memory) const override { function_(memory.slots, memory.scratch); }

 private:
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

std::unique_ptr<CpuKernel> generate_kernel(const Region& region, CodePool& pool) {
  if (!can_generate(region)) return nullptr;
  Region normal = normalised(region);
  if (!needs_generation(region) && suits_interpreter(normal)) return nullptr;
  return std::make_unique<GeneratedRegion>(std::move(normal), pool);
}

std::unique_ptr<CpuKernel> generate_kernel(const Product& product, CodePool& pool) {
  return suits_generation(product, pool.vector_bytes()) ? std::make_unique<GeneratedProduct>(product, pool) : nullptr;
}

std::unique_ptr<CpuKernel> generate_kernel(const PlanLoop& loop, CodePool& pool) {
  return suits_generation(loop, pool.vector_bytes()) ? std::make_unique<GeneratedLoop>(loop, pool) : nullptr;
}

ProductEpilogue::ProductEpilogue(const Region& epilogue, TileShape tile, const VectorKernels& kernels, CodePool* pool)
    : tile_(tile), outer_rank_(epilogue.domain.rank() - 2) {
  if (pool == nullptr || !can_generate(epilogue) || suits_interpreter(epilogue)) {
    program_ = translate(epilogue, tile, kernels);
    return;
  }
  Region region = epilogue;
  for (Step& step : region.steps) {
    if (step.op != Op::matmul) continue;
    element_bytes_ = size_of(step.dtype);
    step.op = Op::input;
    step.access = {Memory::kPassedSlot, 0, splice(zero_strides(outer_rank_), outer_rank_, 0, {tile.columns, 1})};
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
