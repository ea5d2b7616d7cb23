#pragma once

// The kernels that run as generated machine code.

#include "backend/cpu/generated/code_pool.hpp"
#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

/// Null if the interpreter can run the Region, and does so better.
std::unique_ptr<CpuKernel> generate_kernel(const Region& region, CodePool& pool);
/// Null unless the product is small.
std::unique_ptr<CpuKernel> generate_kernel(const Product& product, CodePool& pool);
/// Null unless the whole loop suits one function.
std::unique_ptr<CpuKernel> generate_kernel(const PlanLoop& loop, CodePool& pool);
/// Null unless all of the Plan suits one function. `fixed_slots` is as for a KernelList.
std::unique_ptr<CpuKernel> generate_kernel(const Plan& plan, const std::vector<bool>& fixed_slots, CodePool& pool);

/// The epilogue of a product, as generated code or for the interpreter.
class ProductEpilogue {
 public:
  ProductEpilogue() = default;
  /// `pool` may be null. Tiles start at multiples of `tile.columns`.
  ProductEpilogue(const Region& epilogue, TileShape tile, const VectorKernels& kernels, CodePool* pool);

  std::int64_t scratch_bytes() const { return function_ ? function_->scratch_bytes : program_.scratch_bytes; }
  void run(const TaskMemory& memory, const Tile& tile) const;
  /// The same for the domain's first tile.
  void run_first(const TaskMemory& memory) const {
    function_ ? run(memory, {kFirstPosition.data(), 0, 0, tile_}) : program_.run_first(memory);
  }

 private:
  TileProgram program_;
  std::optional<GeneratedFunction> function_;
  TileShape tile_{};
  int outer_rank_ = 0;
  std::int64_t element_bytes_ = 0;
};

}  // namespace weft::detail::cpu
