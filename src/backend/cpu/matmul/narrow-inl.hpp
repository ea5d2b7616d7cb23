// Products with so few columns, or rows, that a register tile would be mostly empty.
#if defined(WEFT_NARROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_NARROW_INL
#undef WEFT_NARROW_INL
#else
#define WEFT_NARROW_INL
#endif

#include "backend/cpu/matmul/gemm-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// The products of `one` with `Count` vectors that lie `stride` apart.
template <class T, int Count>
HWY_INLINE std::array<T, 4> dot_products(const T* one, const T* many, int64_t stride, int64_t depth) {
  Vector<T> sums[4];
  WEFT_UNROLL
  for (int i = 0; i < 4; ++i) sums[i] = hn::Zero(Tag<T>());
  int64_t k = 0;
  for (; k + kLanes<T> <= depth; k += kLanes<T>) {
    WEFT_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] = hn::MulAdd(load(one + k), load(many + i * stride + k), sums[i]);
  }
  if (k < depth) {
    const Vector<T> last = load_first(one + k, depth - k);
    WEFT_UNROLL
    for (int i = 0; i < Count; ++i) sums[i] = hn::MulAdd(last, load_first(many + i * stride + k, depth - k), sums[i]);
  }
  return across_lanes(sums, [](auto a, auto b) HWY_ATTR { return hn::Add(a, b); });
}

template <class T>
void dot(const Block& block) {
  struct Side {
    const T* data;
    int64_t count;
    int64_t stride;
    int64_t c_stride;
    int64_t addend_stride;
  };
  Side few{elements<T>(block.a), block.rows, block.a.row_stride, block.c.row_stride, block.addend.row_stride};
  Side many{elements<T>(block.b), block.columns, block.b.column_stride, 1, 1};
  if (few.count > many.count) std::swap(few, many);
  T* const c = elements<T>(block.c);
  const T* const addend = elements<T>(block.addend);
  const int64_t depth = block.depth;
  const auto take = [&]<int Count>(int64_t first) HWY_ATTR {
    for (int64_t i = 0; i < few.count; ++i) {
      const auto totals =
          dot_products<T, Count>(few.data + i * few.stride, many.data + first * many.stride, many.stride, depth);
      WEFT_UNROLL
      for (int j = 0; j < Count; ++j) {
        c[i * few.c_stride + (first + j) * many.c_stride] =
            addend == nullptr ? totals[j]
                              : totals[j] + addend[i * few.addend_stride + (first + j) * many.addend_stride];
      }
    }
  };
  int64_t first = 0;
  for (; first + 4 <= many.count; first += 4) take.template operator()<4>(first);
  for (; first < many.count; ++first) take.template operator()<1>(first);
}

/// `Vectors` vectors' worth of rows from `top` on; or, if `Vectors` is 0, `rows` of them that fill less than one.
template <class T, int Columns, int Vectors>
HWY_INLINE void narrow_strip(const Block& block, int64_t top, int64_t rows) {
  constexpr int kVectors = std::max(Vectors, 1);
  Vector<T> sums[Columns][kVectors];
  WEFT_UNROLL
  for (int i = 0; i < Columns * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(Tag<T>());
  for (int64_t k = 0; k < block.depth; ++k) {
    const T* a = elements<T>(block.a) + k * block.a.column_stride + top;
    const T* b = elements<T>(block.b) + k * block.b.row_stride;
    WEFT_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const Vector<T> left = Vectors == 0 ? load_first(a, rows) : load(a + i * kLanes<T>);
      WEFT_UNROLL
      for (int j = 0; j < Columns; ++j) sums[j][i] = hn::MulAdd(left, splat(b[j * block.b.column_stride]), sums[j][i]);
    }
  }
  std::array<std::array<T, kVectors * kLanes<T>>, Columns> totals;
  WEFT_UNROLL
  for (int i = 0; i < Columns * kVectors; ++i)
    store(sums[i / kVectors][i % kVectors], &totals[i / kVectors][i % kVectors * kLanes<T>]);
  const Matrix addend = block.addend;
  const Matrix c = block.c;
  for (int64_t row = 0; row < rows; ++row) {
    WEFT_UNROLL
    for (int j = 0; j < Columns; ++j) {
      elements<T>(c)[(top + row) * c.row_stride + j] =
          addend.data == nullptr ? totals[j][row]
                                 : totals[j][row] + elements<T>(addend)[(top + row) * addend.row_stride + j];
    }
  }
}

/// The vectors run down the columns of c.
template <class T, int Columns = kNarrowColumns>
void multiply_narrow(const Block& block) {
  if constexpr (Columns > 1) {
    if (block.columns < Columns) return multiply_narrow<T, Columns - 1>(block);
  }
  int64_t top = 0;
  for (; top + 2 * kLanes<T> <= block.rows; top += 2 * kLanes<T>)
    narrow_strip<T, Columns, 2>(block, top, 2 * kLanes<T>);
  for (; top < block.rows; top += kLanes<T>)
    narrow_strip<T, Columns, 0>(block, top, std::min(kLanes<T>, block.rows - top));
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
