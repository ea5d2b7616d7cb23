// Products of a few rows with a matrix that is too large for the nearest cache, as in a decoder. Their time is that of
// reading b, so b is read once, and a half type is widened on the way. It is read in eight streams that lie far apart,
// which one core fetches a third faster than a single one.
#if defined(WEFT_STREAM_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_STREAM_INL
#undef WEFT_STREAM_INL
#else
#define WEFT_STREAM_INL
#endif

#include "backend/cpu/matmul/gemm-inl.hpp"
#include "core/half.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

inline constexpr int kStreams = 8;

/// Reads elements of b, which has the dtype `Stored`, as `T`.
template <class T, DType Stored>
struct Widening {
  using Element = std::conditional_t<is_half(Stored), std::uint16_t, T>;

  static HWY_INLINE T one(const Element* from) {
    if constexpr (is_half(Stored)) return Stored == DType::f16 ? widen_f16(*from) : widen_bf16(*from);
    return *from;
  }

  static HWY_INLINE Vector<T> vector(const Element* from) {
    if constexpr (!is_half(Stored)) {
      return load(from);
    } else if constexpr (Stored == DType::bf16) {
      const hn::Rebind<std::uint16_t, Tag<T>> bits;
      return hn::BitCast(Tag<T>(),
                         hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<Tag<T>>(), hn::LoadU(bits, from))));
    } else {
#if HWY_TARGET == HWY_SCALAR
      return splat(one(from));
#else
      return hn::PromoteTo(
          Tag<T>(), hn::LoadU(hn::Rebind<hwy::float16_t, Tag<T>>(), reinterpret_cast<const hwy::float16_t*>(from)));
#endif
    }
  }
};

/// Adds `Depth` rows of b, which start at `k` and lie `gap` apart, to `Rows` rows of c, from `row` on.
template <class T, class B, int Rows, int Depth>
HWY_INLINE void add_rows(const Block& block, int64_t row, int64_t k, int64_t gap) {
  const T* a = elements<T>(block.a) + row * block.a.row_stride + k;
  const auto* b = elements<typename B::Element>(block.b) + k * block.b.row_stride;
  T* c = elements<T>(block.c) + row * block.c.row_stride;
  const int64_t a_row = block.a.row_stride, b_row = gap * block.b.row_stride, c_row = block.c.row_stride,
                columns = block.columns;
  Vector<T> factors[Rows][Depth];
  WEFT_UNROLL
  for (int i = 0; i < Rows * Depth; ++i) factors[i / Depth][i % Depth] = splat(a[i / Depth * a_row + i % Depth * gap]);
  int64_t column = 0;
  for (; column + kLanes<T> <= columns; column += kLanes<T>) {
    Vector<T> sums[Rows];
    WEFT_UNROLL
    for (int j = 0; j < Depth; ++j) {
      const Vector<T> right = B::vector(b + j * b_row + column);
      WEFT_UNROLL
      for (int i = 0; i < Rows; ++i)
        sums[i] = j == 0 ? hn::Mul(factors[i][j], right) : hn::MulAdd(factors[i][j], right, sums[i]);
    }
    WEFT_UNROLL
    for (int i = 0; i < Rows; ++i) store(hn::Add(load(c + i * c_row + column), sums[i]), c + i * c_row + column);
  }
  for (; column < columns; ++column) {
    for (int i = 0; i < Rows; ++i) {
      T sum = 0;
      for (int j = 0; j < Depth; ++j) sum += a[i * a_row + j * gap] * B::one(b + j * b_row + column);
      c[i * c_row + column] += sum;
    }
  }
}

template <class T, class B>
void stream_rows(const Block& block) {
  const int64_t gap = block.depth / kStreams;
  for (int64_t k = 0; k < gap; ++k) {
    int64_t row = 0;
    for (; row + 2 <= block.rows; row += 2) {
      for (const int half : {0, kStreams / 2}) add_rows<T, B, 2, kStreams / 2>(block, row, k + half * gap, gap);
    }
    if (row < block.rows) add_rows<T, B, 1, kStreams>(block, row, k, gap);
  }
  for (int64_t k = kStreams * gap; k < block.depth; ++k) {
    for (int64_t row = 0; row < block.rows; ++row) add_rows<T, B, 1, 1>(block, row, k, 0);
  }
}

/// Adds the dot products of `Count` columns of b, which start at `column` and lie `gap` apart, to each row of c.
template <class T, class B, int Count>
HWY_INLINE void add_dots(const Block& block, int64_t column, int64_t gap) {
  const auto* b = elements<typename B::Element>(block.b) + column * block.b.column_stride;
  const int64_t b_row = block.b.row_stride, b_column = gap * block.b.column_stride, depth = block.depth;
  for (int64_t row = 0; row < block.rows; ++row) {
    const T* a = elements<T>(block.a) + row * block.a.row_stride;
    Vector<T> sums[2][4];
    WEFT_UNROLL
    for (int j = 0; j < 8; ++j) sums[j / 4][j % 4] = hn::Zero(Tag<T>());
    int64_t k = 0;
    for (; b_row == 1 && k + kLanes<T> <= depth; k += kLanes<T>) {
      WEFT_UNROLL
      for (int j = 0; j < Count; ++j)
        sums[j / 4][j % 4] = hn::MulAdd(load(a + k), B::vector(b + j * b_column + k), sums[j / 4][j % 4]);
    }
    const auto add = [](auto x, auto y) HWY_ATTR { return hn::Add(x, y); };
    const std::array totals{across_lanes(sums[0], add), across_lanes(sums[1], add)};
    for (int j = 0; j < Count; ++j) {
      T total = totals[j / 4][j % 4];
      for (int64_t rest = k; rest < depth; ++rest) total += a[rest] * B::one(b + j * b_column + rest * b_row);
      elements<T>(block.c)[row * block.c.row_stride + column + j * gap] += total;
    }
  }
}

template <class T, DType Stored>
void stream(const Block& block) {
  using B = Widening<T, Stored>;
  if (block.b.column_stride == 1) return stream_rows<T, B>(block);
  const int64_t gap = block.columns / kStreams;
  for (int64_t column = 0; column < gap; ++column) add_dots<T, B, kStreams>(block, column, gap);
  for (int64_t column = kStreams * gap; column < block.columns; ++column) add_dots<T, B, 1>(block, column, 0);
}

/// As `pack`. Each vector's worth of columns is widened first, along whichever axis is contiguous.
template <DType Stored>
void pack_halves(const Matrix& b, int64_t depth, int64_t columns, std::byte* panels) {
  using B = Widening<float, Stored>;
  constexpr int64_t kPiece = 64, kWidth = kLanes<float>;
  std::array<float, kPiece * kWidth> wide;
  const bool is_by_rows = b.column_stride == 1;
  for (int64_t column = 0; column < columns; column += kWidth) {
    const int64_t lanes = std::min(kWidth, columns - column), within = column % kPanelWidth<float>;
    for (int64_t k = 0; k < depth; k += kPiece) {
      const int64_t rows = std::min(kPiece, depth - k), length = is_by_rows ? lanes : rows;
      const int64_t pitch = is_by_rows ? kWidth : kPiece, step = is_by_rows ? 1 : b.row_stride;
      const auto* from = elements<std::uint16_t>(b) + k * b.row_stride + column * b.column_stride;
      for (int64_t line = 0; line < (is_by_rows ? rows : lanes);
           ++line, from += is_by_rows ? b.row_stride : b.column_stride) {
        int64_t at = 0;
        for (; step == 1 && at + kWidth <= length; at += kWidth) store(B::vector(from + at), &wide[line * pitch + at]);
        for (; at < length; ++at) wide[line * pitch + at] = B::one(from + at * step);
      }
      pack_strip(wide.data(), is_by_rows ? pitch : 1, is_by_rows ? 1 : pitch, rows, lanes,
                 reinterpret_cast<float*>(panels) + (column - within) * depth + k * kPanelWidth<float> + within);
    }
  }
}

template <class T>
StoredKernels kernels_for_stored(DType stored) {
  if constexpr (std::is_same_v<T, float>) {
    if (stored == DType::f16) return {&stream<T, DType::f16>, &pack_halves<DType::f16>};
    if (stored == DType::bf16) return {&stream<T, DType::bf16>, &pack_halves<DType::bf16>};
  }
  return {&stream<T, dtype_of<T>>, &pack<T>};
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
