#include "backend/cpu/matmul/method.hpp"

#include <algorithm>

namespace weft::detail::cpu {

namespace {
constexpr std::int64_t kFewRows = 4;
}  // namespace

ProductMethod choose_product_method(const Product& product, std::int64_t lanes, bool b_is_fixed) {
  if (!is_floating(product.dtype)) return ProductMethod::integers;
  const Shape& domain = product.epilogue.domain;
  const std::int64_t rows = domain[-2];
  const std::int64_t columns = domain[-1];
  const std::int64_t depth = product.depth;
  const Strides& a = product.a.strides;
  const Strides& b = product.b.strides;
  const bool has_contiguous_depth = a[-1] == 1 && b[-2] == 1;

  if (is_half(product.operand_dtype)) return rows <= kFewRows ? ProductMethod::stream : ProductMethod::tiles;
  const std::int64_t b_bytes = depth * columns * size_of(product.dtype);
  if (rows <= kFewRows && product.guard == Guard::none && columns >= 8 * lanes && depth >= 8 &&
      (b[-1] == 1 ? b_bytes > 2 * kL1Bytes : b[-2] == 1 && b_bytes > kL2Bytes)) {
    return ProductMethod::stream;
  }
  if (domain.elements() == columns && columns <= kMaxRow && depth <= kL2Bytes / size_of(product.dtype) / columns) {
    if (b[-1] == 1 && columns % lanes == 0) return ProductMethod::row_direct;
    if (b_is_fixed && (columns > 4 || !has_contiguous_depth)) return ProductMethod::row_packed;
    if (has_contiguous_depth && (depth >= lanes || columns <= 4)) return ProductMethod::row_dots;
  }
  if (std::min(rows, columns) <= 4 && has_contiguous_depth && depth >= lanes) return ProductMethod::dots;
  const bool is_narrow = columns <= kNarrowColumns && columns < lanes && rows > columns && a[-2] == 1 && depth >= 8;
  return is_narrow ? ProductMethod::narrow : ProductMethod::tiles;
}

std::unique_ptr<CpuKernel> make_kernel(const Product& product, const VectorKernels& kernels, bool b_is_fixed,
                                       CodePool* pool) {
  const ProductMethod method = choose_product_method(product, kernels[product.dtype].lanes, b_is_fixed);
  if (method == ProductMethod::stream) return make_stream_kernel(product, kernels, pool);
  const bool is_row = method >= ProductMethod::row_direct && method <= ProductMethod::row_dots;
  return (is_row ? make_row_kernel : make_block_kernel)(product, kernels, method, pool);
}

}  // namespace weft::detail::cpu
