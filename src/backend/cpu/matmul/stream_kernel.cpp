// A product of a few rows with a large matrix. Threads take blocks of its columns.

#include <cstring>

#include "backend/cpu/generated/kernels.hpp"
#include "backend/cpu/matmul/method.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

class StreamKernel final : public CpuKernel {
 public:
  StreamKernel(const Product& product, const VectorKernels& kernels, CodePool* pool)
      : product_(product),
        stream_(kernels[product.dtype].product.for_stored(product.operand_dtype).stream),
        size_(size_of(product.dtype)),
        rows_(domain()[-2]),
        columns_(even_block(domain()[-1], kMaxRow, 64)),
        blocks_(ceil_div(domain()[-1], columns_)),
        epilogue_(product.epilogue, {rows_, columns_}, kernels, pool) {}

  std::int64_t scratch_bytes() const override { return a_offset() + round_up(rows_ * product_.depth * size_, 64); }

  void run(const RunMemory& memory) const override {
    const std::int64_t units = extent(domain(), all_axes(domain().rank() - 2)) * blocks_;
    const int tasks = task_count(domain().elements() * product_.depth, memory.threads);
    // With few blocks, the tasks share each.
    const int sharing = units % tasks == 0 || units >= std::int64_t{4} * tasks ? 1 : tasks;
    parallel(tasks / sharing, [&](Task task) {
      for (std::int64_t unit = task.begin(units); unit < task.end(units); ++unit)
        run_block(memory, memory.for_task(task.index), unit, unit == task.begin(units) || unit % blocks_ == 0, sharing);
    });
  }

 private:
  const Shape& domain() const { return product_.epilogue.domain; }
  // The scratch memory has the epilogue's, then the block of c, and then a with contiguous rows.
  std::int64_t c_offset() const { return round_up(epilogue_.scratch_bytes(), 64); }
  std::int64_t a_offset() const { return c_offset() + round_up(rows_ * columns_ * size_, 64); }

  void run_block(const RunMemory& memory, TaskMemory task, std::int64_t unit, bool has_new_a, int sharing) const {
    const int rank = domain().rank() - 2;
    const std::int64_t depth = product_.depth, column = unit % blocks_ * columns_;
    const Strides &a = product_.a.strides, &b = product_.b.strides;
    std::array<std::int64_t, kMaxRank> batch;
    unravel(unit / blocks_, domain(), rank, batch.data());
    const Block block{rows_,
                      std::min(columns_, domain()[-1] - column),
                      depth,
                      {task.scratch + a_offset(), depth, 1},
                      {memory.address(product_.b) +
                           (offset_at(batch.data(), b, rank) + column * b[-1]) * size_of(product_.operand_dtype),
                       b[-2], b[-1]},
                      {task.scratch + c_offset(), columns_, 1}};
    const std::int64_t piece = a[-1] == 1 ? depth : 1;
    for (std::int64_t at = 0; has_new_a && at < rows_ * depth; at += piece) {
      const std::int64_t from = offset_at(batch.data(), a, rank) + at / depth * a[-2] + at % depth * a[-1];
      std::memcpy(block.a.data + at * size_, memory.address(product_.a) + from * size_, piece * size_);
    }
    std::memset(block.c.data, 0, rows_ * columns_ * size_);
    parallel(sharing, [&](Task share) {
      constexpr std::int64_t kGrain = 16;
      const std::int64_t grains = ceil_div(block.columns, kGrain), first = share.begin(grains) * kGrain;
      Block part = block;
      part.columns = std::min(share.end(grains) * kGrain, block.columns) - first;
      part.b.data += first * block.b.column_stride * size_of(product_.operand_dtype);
      part.c.data += first * size_;
      if (part.columns > 0) stream_(part);
    });
    task.product = block.c.data;
    epilogue_.run(task, {batch.data(), 0, column, {rows_, block.columns}});
  }

  Product product_;
  void (*stream_)(const Block&);
  std::int64_t size_;
  std::int64_t rows_;
  std::int64_t columns_;  // of a block
  std::int64_t blocks_;
  ProductEpilogue epilogue_;
};

}  // namespace

std::unique_ptr<CpuKernel> make_stream_kernel(const Product& product, const VectorKernels& kernels, CodePool* pool) {
  return std::make_unique<StreamKernel>(product, kernels, pool);
}

}  // namespace weft::detail::cpu
