#pragma once

// The float kernels that Highway compiles once per instruction set.

#include <span>

#include "backend/cpu/conv/window_kernels.hpp"
#include "backend/cpu/interpreter/tile_loop.hpp"
#include "backend/cpu/runtime/lookahead.hpp"
#include "ir/op.hpp"

namespace weft::detail::cpu {

/// A strided matrix. Strides count elements.
struct Matrix {
  std::byte* data;
  std::int64_t row_stride;
  std::int64_t column_stride;
};

/// c = a b + addend. The rows of `c` and of the addend are contiguous.
struct Block {
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  Matrix a;
  Matrix b;
  Matrix c;
  /// For `multiply`: the elements from one panel of `b` to the next.
  std::int64_t panel_stride = 0;
  /// None if its data is null. It may be `c`.
  Matrix addend{};
  /// For `multiply`: matrices, placed like `c`, to bring into the cache meanwhile.
  std::span<const Matrix> streams{};
  /// For `multiply`: if not null, room for `kTileRows * depth` elements, where rows of `a` are copied before use.
  std::byte* a_buffer = nullptr;
  /// For `multiply`: may be null.
  Lookahead* lookahead = nullptr;
  /// For `multiply`: if not null, what to bring into the cache a little at a time. Each step along the depth of a whole
  /// register tile moves it on by `next_step` bytes.
  const std::byte** next = nullptr;
  std::int64_t next_step = 0;
};

/// The rows of a register tile, and of one that is at most half as wide.
inline constexpr int kTileRows = 6;
inline constexpr int kTallTileRows = 8;
inline constexpr int kNarrowColumns = 4;

/// c = a b + addend, where `a` is one row. The addend may be null. Strides count elements.
struct RowShape {
  std::int64_t columns;
  std::int64_t depth;
  std::int64_t a_stride;
  std::int64_t b_stride;  // on the axis that is not contiguous
  std::int64_t panel_stride;
};
using RowFunction = void (*)(const RowShape& shape, const void* a, const void* b, const void* addend, void* c);

/// For a `b` that is stored in some dtype: that of the product, or for float32 a half type.
struct StoredKernels {
  /// Adds the product to `c`, for a few contiguous rows of `a`.
  void (*stream)(const Block& block);
  /// As in ProductKernels.
  void (*pack)(const Matrix& b, std::int64_t depth, std::int64_t columns, std::byte* panels);
};

struct ProductKernels {
  /// The columns of a register tile, and so of a panel.
  std::int64_t panel_width;
  /// Copies `b` into panels, each `depth` contiguous rows of `panel_width`, padded to whole vectors with zeros.
  void (*pack)(const Matrix& b, std::int64_t depth, std::int64_t columns, std::byte* panels);
  /// Reads `b` a panel at a time, in whole vectors.
  void (*multiply)(const Block& block);
  /// For operands that are both contiguous along the depth.
  void (*dot)(const Block& block);
  /// For at most `kNarrowColumns`, and an `a` whose columns are contiguous.
  void (*narrow)(const Block& block);
  /// As `multiply` and `dot`, for one row. The first gives the function for a number of columns.
  RowFunction (*row_multiply)(std::int64_t columns);
  RowFunction row_dots;
  bool (*is_finite)(const Matrix& matrix, std::int64_t rows, std::int64_t columns);
  StoredKernels (*for_stored)(DType stored);
};

struct FloatKernels {
  std::int64_t lanes;
  /// Null for an op without a vector kernel. Its bools are masks, and its operands may be one number per row.
  LoopFunction (*map)(Op op);
  /// As `scalar_reduce_rows` and `scalar_reduce_columns`.
  LoopFunction (*reduce_rows)(Op op);
  LoopFunction (*reduce_columns)(Op op);
  ProductKernels product;
  WindowKernels window;
};

struct VectorKernels {
  const char* name;
  FloatKernels f32;
  FloatKernels f64;
  /// A cast between float32 and a half type, or `real`, `imag` or `make_complex`.
  LoopFunction (*conversion)(Op op, DType from, DType to);

  const FloatKernels& operator[](DType dtype) const { return dtype == DType::f32 ? f32 : f64; }
};

/// One for each instruction set that this machine has, best first.
std::vector<VectorKernels> supported_vector_kernels();

/// The set in use.
const VectorKernels& vector_kernels();

}  // namespace weft::detail::cpu
