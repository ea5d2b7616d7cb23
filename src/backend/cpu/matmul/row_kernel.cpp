// A small product of one row, as in a network at batch 1. It is over in tens of nanoseconds, so everything about it is
// decided beforehand.

#include "backend/cpu/generated/kernels.hpp"
#include "backend/cpu/matmul/guard.hpp"
#include "backend/cpu/matmul/method.hpp"
#include "codegen/epilogue.hpp"

namespace weft::detail::cpu {

namespace {

class RowKernel final : public CpuKernel {
 public:
  RowKernel(const Product& product, const VectorKernels& kernels, ProductMethod method, CodePool* pool)
      : product_(product),
        guard_(product, kernels),
        kernels_(kernels[product.dtype].product),
        shape_{product.epilogue.domain[-1], product.depth, product.a.strides[-1],
               product.b.strides[method == ProductMethod::row_dots ? -1 : -2], kernels_.panel_width},
        multiply_(method == ProductMethod::row_dots ? kernels_.row_dots : kernels_.row_multiply(shape_.columns)),
        is_packed_(method == ProductMethod::row_packed),
        addend_(take_addend(product_.epilogue).value_or(Access())),
        destination_(take_destination(product_.epilogue).value_or(Access())) {
    if (is_packed_) shape_.b_stride = kernels_.panel_width;
    if (is_packed_) shape_.panel_stride *= shape_.depth;
    if (has_epilogue()) epilogue_ = ProductEpilogue(product_.epilogue, {1, shape_.columns}, kernels, pool);
  }

  std::int64_t scratch_bytes() const override {
    return epilogue_.scratch_bytes() + round_up(shape_.columns * size_of(product_.dtype), 64);
  }

  std::int64_t keep_prepared(const std::vector<bool>& /*fixed_slots*/, std::int64_t offset) override {
    packed_offset_ = offset;
    const std::int64_t elements = round_up(shape_.columns, kernels_.panel_width) * shape_.depth;
    return is_packed_ ? round_up(elements * size_of(product_.dtype), 64) : 0;
  }

  void prepare(const RunMemory& memory) const override {
    if (!is_packed_) return;
    kernels_.pack({memory.address(product_.b), product_.b.strides[-2], product_.b.strides[-1]}, shape_.depth,
                  shape_.columns, memory.prepared + packed_offset_);
  }

  void run(const RunMemory& memory) const override {
    const auto multiply = [&] { multiply_(shape_, memory.address(product_.a), b(memory), addend(memory), c(memory)); };
    guard_.is_needed() ? run_guarded(memory, multiply) : multiply();
    if (has_epilogue()) epilogue_.run_first({memory.slots, memory.scratch, c(memory)});
  }

 private:
  void run_guarded(const RunMemory& memory, const auto& multiply) const {
    const auto matrix = [&](const Access& access) {
      return Matrix{memory.address(access), access.strides[-2], access.strides[-1]};
    };
    const Block block{1, shape_.columns,        shape_.depth, matrix(product_.a), matrix(product_.b), {c(memory), 0, 1},
                      0, {addend(memory), 0, 1}};
    std::optional<bool> is_b_harmless;
    guard_.run(block, block.b, is_b_harmless, multiply);
  }

  bool has_epilogue() const { return !product_.epilogue.stores.empty(); }
  std::byte* b(const RunMemory& memory) const {
    return is_packed_ ? memory.prepared + packed_offset_ : memory.address(product_.b);
  }
  std::byte* addend(const RunMemory& memory) const { return addend_.slot < 0 ? nullptr : memory.address(addend_); }
  std::byte* c(const RunMemory& memory) const {
    return destination_.slot < 0 ? memory.scratch + epilogue_.scratch_bytes() : memory.address(destination_);
  }

  Product product_;
  ProductGuard guard_;
  ProductKernels kernels_;
  RowShape shape_;
  RowFunction multiply_;
  bool is_packed_;
  Access addend_;
  Access destination_;
  ProductEpilogue epilogue_;
  std::int64_t packed_offset_ = 0;
};

}  // namespace

std::unique_ptr<CpuKernel> make_row_kernel(const Product& product, const VectorKernels& kernels, ProductMethod method,
                                           CodePool* pool) {
  return std::make_unique<RowKernel>(product, kernels, method, pool);
}

}  // namespace weft::detail::cpu
