#pragma once

#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

/// The ways to compute c = a b.
enum class ProductMethod : std::uint8_t {
  integers,  // three plain loops
  // For a small product where a is one row, as in a network at batch 1.
  row_direct,  // reads the rows of b as they are
  row_packed,  // reads a copy of b that is packed once for many runs
  row_dots,    // a dot product per column of b
  // For the rest.
  stream,  // reads a large b once and in order, where a has few rows
  dots,    // a dot product per element, where a has few rows or b few columns
  narrow,  // lays the vectors down the columns of a, where b has too few columns to fill one
  tiles,   // register tiles within blocks that fit the caches
};

/// `lanes` is the elements in a vector. `b_is_fixed` says that b stays the same for many runs.
ProductMethod choose_product_method(const Product& product, std::int64_t lanes, bool b_is_fixed);

std::unique_ptr<CpuKernel> make_row_kernel(const Product& product, const VectorKernels& kernels, ProductMethod method,
                                           CodePool* pool);
std::unique_ptr<CpuKernel> make_stream_kernel(const Product& product, const VectorKernels& kernels, CodePool* pool);
std::unique_ptr<CpuKernel> make_block_kernel(const Product& product, const VectorKernels& kernels, ProductMethod method,
                                             CodePool* pool);

}  // namespace weft::detail::cpu
