#pragma once

// Guarded products (see Guard in ir/attributes.hpp) run in the ordinary kernels. Only where an infinity or a NaN shows
// is the work done again, by a slow loop that skips the zeros.

#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

class ProductGuard {
 public:
  ProductGuard(const Product& product, const VectorKernels& kernels)
      : guard_(product.guard), dtype_(product.dtype), is_finite_(kernels[product.dtype].product.is_finite) {}

  bool is_needed() const { return guard_ != Guard::none; }

  /// Computes `block`, as a rule by calling `multiply`. `b` is the block's own, not packed. `is_b_harmless` is kept by
  /// the caller while `b` stays the same, so that it is read only once.
  void run(const Block& block, const Matrix& b, std::optional<bool>& is_b_harmless, const auto& multiply) const {
    // A product that overwrites its addend cannot be done again, so its operands are checked first.
    const bool can_repeat = block.addend.data != block.c.data;
    if (can_repeat) {
      multiply();
      if (has_finite_edges(block)) return;
    }
    if (!is_b_harmless) is_b_harmless = !guards(guard_, 0) || is_finite_(b, block.depth, block.columns);
    if (!*is_b_harmless || (guards(guard_, 1) && !is_finite_(block.a, block.rows, block.depth))) {
      multiply_without_zeros(block, b);
    } else if (!can_repeat) {
      multiply();
    }
  }

 private:
  /// One bad element of b spoils a whole column of the result, and one of a spoils a whole row.
  bool has_finite_edges(const Block& block) const {
    return (!guards(guard_, 0) || is_finite_(block.c, 1, block.columns)) &&
           (!guards(guard_, 1) || is_finite_(block.c, block.rows, 1));
  }
  void multiply_without_zeros(const Block& block, const Matrix& b) const;

  Guard guard_;
  DType dtype_;
  decltype(ProductKernels::is_finite) is_finite_;
};

/// `kernel` computes the `conv_weight` of `sliding` with no guard.
std::unique_ptr<CpuKernel> with_guard(std::unique_ptr<CpuKernel> kernel, const SlidingWindow& sliding,
                                      const FloatKernels& kernels);

}  // namespace weft::detail::cpu
