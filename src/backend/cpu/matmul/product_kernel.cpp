// The blocking of a matrix product.
//
// A block of b, `depth_` by `columns_`, is packed to stay in L2. A register tile's rows of a stay in L1 while they
// meet all of it. So c is finished a few whole rows of the block at a time, and the epilogue takes them from L1.

#include <algorithm>
#include <utility>

#include "backend/cpu/generated/kernels.hpp"
#include "backend/cpu/interpreter/scalar_math.hpp"
#include "backend/cpu/matmul/guard.hpp"
#include "backend/cpu/matmul/method.hpp"
#include "backend/cpu/runtime/kernel.hpp"
#include "codegen/epilogue.hpp"
#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

constexpr int64_t kMaxDepth = 512;
constexpr int64_t kMostRowsToFetch = 200;
constexpr std::size_t kMaxStreams = 4;
constexpr int64_t kMaxPartialRows = 64 * kTileRows;  // rows of c that wait for the next block of the depth

template <class T>
void multiply_integers(const Block& block) {
  const auto at = [](const Matrix& matrix, int64_t row, int64_t column) -> T& {
    return reinterpret_cast<T*>(matrix.data)[row * matrix.row_stride + column * matrix.column_stride];
  };
  for (int64_t i = 0; i < block.rows; ++i) {
    for (int64_t j = 0; j < block.columns; ++j) {
      T sum{};
      for (int64_t k = 0; k < block.depth; ++k)
        sum = wrapping_add(sum, wrapping_multiply(at(block.a, i, k), at(block.b, k, j)));
      at(block.c, i, j) = sum;
    }
  }
}

class ProductKernel final : public CpuKernel {
 public:
  ProductKernel(const Product& product, const VectorKernels& kernels, ProductMethod method, CodePool* pool)
      : product_(product),
        guard_(product, kernels),
        size_(size_of(product.dtype)),
        m_(domain()[-2]),
        n_(domain()[-1]),
        k_(product.depth) {
    choose_blocks(kernels, method);
    const int64_t tile_rows = 2 * columns_ <= panel_width_ ? kTallTileRows : kTileRows;
    rows_ = std::min(m_, std::max<int64_t>(kL1Bytes / size_ / columns_ / tile_rows, 1) * tile_rows);
    band_ = depth_ < k_ ? std::min(m_, round_up(kMaxPartialRows, rows_)) : m_;
    work_ = domain().elements() * (k_ / 2 + 1);
    column_blocks_ = ceil_div(n_, columns_);
    units_ = extent(domain(), all_axes(batch_rank())) * column_blocks_;

    is_small_ = units_ == 1 && rows_ == m_ && depth_ == k_ && !packs_a_ && task_count(work_, 2) == 1;

    if (is_floating(product.dtype)) addend_ = take_addend(product_.epilogue);
    for (const Step& step : product_.epilogue.steps) {
      const Strides& strides = step.access.strides;
      const bool is_stream = step.op == Op::input && strides[-1] == 1 && strides[-2] * m_ * size_ > kL2Bytes / 4;
      if (is_stream && streams_.size() < kMaxStreams) streams_.push_back(step.access);
    }
    destination_ = take_destination(product_.epilogue);
    has_epilogue_ = !product_.epilogue.stores.empty();
    if (has_epilogue_) epilogue_ = ProductEpilogue(product_.epilogue, {rows_, columns_}, kernels, pool);
    scratch_bytes_ = epilogue_.scratch_bytes();
    if (!destination_) c_offset_ = reserve((depth_ < k_ ? band_ : rows_) * columns_);
    if (packs_a_) a_offset_ = reserve(depth_ * kTileRows);
    if (packs_b_) b_offset_ = reserve(depth_ * round_up(columns_, panel_width_));

    const auto unplaced = [](const Access& access) { return Matrix{nullptr, access.strides[-2], access.strides[-1]}; };
    whole_ = {m_, n_, k_, unplaced(product_.a), unplaced(product_.b), {nullptr, n_, 1}, panel_width_};
    if (destination_) whole_.c = unplaced(*destination_);
    if (addend_) whole_.addend = unplaced(*addend_);
  }

  int64_t keep_prepared(const std::vector<bool>& fixed_slots, int64_t offset) override {
    const bool repeats_b = std::ranges::any_of(
        id_range(0, batch_rank()), [&](int axis) { return domain()[axis] > 1 && product_.b.strides[axis] == 0; });
    if (!packs_b_ || !fixed_slots[product_.b.slot] || repeats_b) return 0;
    const int64_t bytes = round_up(panels_offset(units_, 0), 64);
    scratch_bytes_ = std::exchange(b_offset_, offset);
    is_prepared_ = true;
    fetches_b_ = m_ <= kMostRowsToFetch && bytes > kL2Bytes / 4;
    return bytes;
  }

  void prepare(const RunMemory& memory) const override {
    if (!is_prepared_) return;
    std::array<int64_t, kMaxRank> batch;
    for (int64_t unit = 0; unit < units_; ++unit) {
      const int64_t column = unit % column_blocks_ * columns_;
      unravel(unit / column_blocks_, domain(), batch_rank(), batch.data());
      for (int64_t k = 0; k < k_; k += depth_) {
        pack_(b_from(memory, batch.data(), k, column), std::min(depth_, k_ - k), std::min(columns_, n_ - column),
              memory.prepared + b_offset_ + panels_offset(unit, k));
      }
    }
  }

  int64_t scratch_bytes() const override { return scratch_bytes_; }

  void run(const RunMemory& memory) const override { is_small_ ? run_small(memory) : run_blocks(memory); }

 private:
  /// For one block on one thread, where finding the operands could take as long as multiplying them.
  void run_small(const RunMemory& memory) const {
    Block block = whole_;
    block.a.data = memory.address(product_.a);
    block.b.data = memory.address(product_.b);
    block.c.data = destination_ ? memory.address(*destination_) : memory.scratch + c_offset_;
    if (addend_) block.addend.data = memory.address(*addend_);
    block.lookahead = memory.lookahead;
    const Matrix b = block.b;
    if (packs_b_) use_panels(block, is_prepared_ ? memory.prepared : memory.scratch);
    std::optional<bool> is_b_harmless;
    multiply(block, b, is_b_harmless);
    if (has_epilogue_) epilogue_.run_first({memory.slots, memory.scratch, block.c.data});
  }

  void multiply(const Block& block, const Matrix& b, std::optional<bool>& is_b_harmless) const {
    guard_.is_needed() ? guard_.run(block, b, is_b_harmless, [&] { multiply_(block); }) : multiply_(block);
  }

  /// `memory` is where `b_offset_` counts from.
  void use_panels(Block& block, std::byte* memory) const {
    if (!is_prepared_) pack_(block.b, block.depth, block.columns, memory + b_offset_);
    block.b = {memory + b_offset_, panel_width_, 1};
    block.panel_stride = panel_width_ * block.depth;
  }

  [[gnu::noinline]] void run_blocks(const RunMemory& memory) const {
    const int tasks = task_count(work_, memory.threads);
    // Whole blocks of b are the better split, since then each is packed once.
    const bool by_units =
        tasks == 1 || units_ % tasks == 0 || units_ >= int64_t{4} * tasks || m_ < int64_t{kTileRows} * tasks;
    parallel(tasks, [&](Task task) {
      if (task.count == 1) return run_units(memory, task, 0, units_, 0, m_);
      if (by_units) return run_units(memory, task, task.begin(units_), task.end(units_), 0, m_);
      run_units(memory, task, 0, units_, task.begin(m_), task.end(m_));
    });
  }

  const Shape& domain() const { return product_.epilogue.domain; }
  int batch_rank() const { return domain().rank() - 2; }

  int64_t reserve(int64_t elements) {
    return std::exchange(scratch_bytes_, scratch_bytes_ + round_up(elements * size_, 64));
  }

  /// Where the block of a unit that starts at the depth `k` is, when all of b is packed.
  int64_t panels_offset(int64_t unit, int64_t k) const {
    return (unit * k_ + k) * round_up(columns_, panel_width_) * size_;
  }

  void choose_blocks(const VectorKernels& all_kernels, ProductMethod method) {
    const Strides& a = product_.a.strides;
    const Strides& b = product_.b.strides;
    depth_ = k_;
    columns_ = std::min<int64_t>(n_, 512);
    if (method == ProductMethod::integers) {
      multiply_ = dispatch(product_.dtype, []<class T>(T) { return &multiply_integers<T>; });
      return;
    }
    const FloatKernels& kernels = all_kernels[product_.dtype];
    if (method == ProductMethod::dots) {
      multiply_ = kernels.product.dot;
      return;
    }
    depth_ = even_block(k_, kMaxDepth, 4);
    if (method == ProductMethod::narrow) {
      multiply_ = kernels.product.narrow;
      return;
    }
    multiply_ = kernels.product.multiply;
    pack_ = kernels.product.for_stored(product_.operand_dtype).pack;
    panel_width_ = kernels.product.panel_width;
    columns_ = even_block(n_, std::min<int64_t>(kL2Bytes / size_ / depth_, 1024), panel_width_);
    // Packing b is necessary if its rows are not whole contiguous vectors. Otherwise it pays only if several register
    // tiles read b, and its rows are too far apart to stay in L1.
    const bool b_has_vectors = b[-1] == 1 && n_ % kernels.lanes == 0;
    packs_b_ = is_half(product_.operand_dtype) || !b_has_vectors ||
               (m_ > kTileRows && std::abs(b[-2]) * depth_ * size_ > kL1Bytes);
    packs_a_ = a[-2] == 1 && std::abs(a[-1]) * depth_ * size_ > 2 * kL1Bytes && columns_ > 2 * panel_width_;
  }

  Matrix matrix(const RunMemory& memory, const Access& access, const int64_t* batch) const {
    return {memory.address(access) + offset_at(batch, access.strides, batch_rank()) * size_, access.strides[-2],
            access.strides[-1]};
  }

  Matrix from(Matrix matrix, int64_t row, int64_t column) const {
    matrix.data += (row * matrix.row_stride + column * matrix.column_stride) * size_;
    return matrix;
  }

  Matrix b_from(const RunMemory& memory, const int64_t* batch, int64_t k, int64_t column) const {
    const Strides& b = product_.b.strides;
    const int64_t offset = offset_at(batch, b, batch_rank()) + k * b[-2] + column * b[-1];
    return {memory.address(product_.b) + offset * size_of(product_.operand_dtype), b[-2], b[-1]};
  }

  /// A unit is one block of columns of one matrix in the batch.
  void run_units(const RunMemory& memory, Task task, int64_t first, int64_t last, int64_t top, int64_t bottom) const {
    std::array<int64_t, kMaxRank> batch;
    for (int64_t unit = first; unit < last; ++unit) {
      int64_t column = 0;
      if (units_ > 1) column = unit % column_blocks_ * columns_;
      if (batch_rank() > 0) unravel(unit / column_blocks_, domain(), batch_rank(), batch.data());
      for (int64_t row = top; row < bottom; row += band_) {
        const TileShape shape{std::min(band_, bottom - row), std::min(columns_, n_ - column)};
        run_band(memory, memory.for_task(task.index), unit, {batch.data(), row, column, shape});
      }
    }
  }

  void run_band(const RunMemory& memory, TaskMemory task, int64_t unit, const Tile& band) const {
    const Matrix a = from(matrix(memory, product_.a, band.outer), band.row, 0);
    const Matrix c = destination_ ? from(matrix(memory, *destination_, band.outer), band.row, band.column)
                                  : Matrix{task.scratch + c_offset_, columns_, 1};
    const bool reuses_c = !destination_ && depth_ == k_;
    std::array<Matrix, kMaxStreams> streams;

    for (int64_t k = 0; k < k_; k += depth_) {
      const Matrix b = b_from(memory, band.outer, k, band.column);
      Block block{0, band.shape.columns, std::min(depth_, k_ - k), {}, b, c, panel_width_};
      if (task.scratch == memory.scratch) block.lookahead = memory.lookahead;
      if (packs_a_) block.a_buffer = task.scratch + a_offset_;
      if (packs_b_) use_panels(block, is_prepared_ ? memory.prepared + panels_offset(unit, k) : task.scratch);
      // With few rows, most of the time would go on waiting for b. Its next block lies right after this one.
      const std::byte* next = block.b.data;
      if (fetches_b_) {
        next += block.depth * round_up(columns_, panel_width_) * size_;
        block.next = &next;
        block.next_step = ceil_div(panel_width_ * size_, ceil_div(band.shape.rows, kTileRows));
      }
      std::optional<bool> is_b_harmless;
      for (int64_t row = 0; row < band.shape.rows; row += rows_) {
        block.rows = std::min(rows_, band.shape.rows - row);
        block.a = from(a, row, k);
        if (!reuses_c) block.c = from(c, row, 0);
        const auto beside_c = [&](const Access& access) {
          return from(matrix(memory, access, band.outer), band.row + row, band.column);
        };
        if (k > 0 || addend_) block.addend = k > 0 ? block.c : beside_c(*addend_);
        const bool finishes = has_epilogue_ && k + depth_ >= k_;
        if (finishes)
          block.streams = {streams.begin(), std::ranges::transform(streams_, streams.begin(), beside_c).out};
        multiply(block, b, is_b_harmless);
        if (finishes) {
          task.product = block.c.data;
          epilogue_.run(task, {band.outer, band.row + row, band.column, {block.rows, block.columns}});
        }
      }
    }
  }

  Product product_;
  ProductGuard guard_;
  int64_t size_;
  int64_t m_;
  int64_t n_;
  int64_t k_;

  void (*multiply_)(const Block&) = nullptr;
  decltype(ProductKernels::pack) pack_ = nullptr;
  int64_t panel_width_ = 0;
  bool packs_a_ = false;
  bool packs_b_ = false;
  bool is_small_ = false;
  bool fetches_b_ = false;
  bool is_prepared_ = false;  // whether b is packed once for many runs

  // The sizes of the blocks. A band is the rows that share one packing of b.
  int64_t depth_ = 0;
  int64_t columns_ = 0;
  int64_t rows_ = 0;
  int64_t band_ = 0;
  int64_t column_blocks_ = 0;
  int64_t units_ = 0;
  int64_t work_ = 0;
  Block whole_{};  // of a small product, but for the addresses

  bool has_epilogue_ = false;
  std::optional<Access> addend_;
  std::optional<Access> destination_;  // of c, unless that is in the scratch memory
  std::vector<Access> streams_;        // what the epilogue reads that is too large to be in the nearer caches
  ProductEpilogue epilogue_;
  int64_t scratch_bytes_ = 0;
  int64_t a_offset_ = 0;
  int64_t b_offset_ = 0;
  int64_t c_offset_ = 0;
};

}  // namespace

std::unique_ptr<CpuKernel> make_block_kernel(const Product& product, const VectorKernels& kernels, ProductMethod method,
                                             CodePool* pool) {
  return std::make_unique<ProductKernel>(product, kernels, method, pool);
}

}  // namespace weft::detail::cpu
