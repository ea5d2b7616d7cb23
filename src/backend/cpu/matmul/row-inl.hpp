// The product of one row and a matrix. With one accumulator, each multiply-add would wait for the one before, so the
// depth is divided between several accumulators.
#if defined(WEFT_ROW_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_ROW_INL
#undef WEFT_ROW_INL
#else
#define WEFT_ROW_INL
#endif

#include "backend/cpu/matmul/narrow-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// `Vectors` vectors of the result, of the last of which only `lanes` lanes count.
template <class T, int Vectors>
HWY_INLINE void row_panel(const RowShape& shape, const T* a, const T* b, const T* addend, T* c, int64_t lanes) {
  constexpr int kWays = Vectors <= 2 ? 4 : 2;
  const auto is_whole = [&](int j) { return j < Vectors - 1 || lanes == kLanes<T>; };
  Vector<T> sums[kWays][Vectors];
  WEFT_UNROLL
  for (int j = 0; j < Vectors; ++j) {
    WEFT_UNROLL
    for (int way = 0; way < kWays; ++way) sums[way][j] = hn::Zero(Tag<T>());
    if (addend != nullptr)
      sums[0][j] = is_whole(j) ? load(addend + j * kLanes<T>) : load_first(addend + j * kLanes<T>, lanes);
  }
  const int64_t a_stride = shape.a_stride;
  const int64_t b_stride = shape.b_stride;
  int64_t remaining = shape.depth;
  for (; remaining >= kWays; remaining -= kWays) {
    WEFT_UNROLL
    for (int way = 0; way < kWays; ++way, a += a_stride, b += b_stride) {
      WEFT_UNROLL
      for (int j = 0; j < Vectors; ++j) sums[way][j] = hn::MulAdd(splat(*a), load(b + j * kLanes<T>), sums[way][j]);
    }
  }
  for (; remaining > 0; --remaining, a += a_stride, b += b_stride) {
    WEFT_UNROLL
    for (int j = 0; j < Vectors; ++j) sums[0][j] = hn::MulAdd(splat(*a), load(b + j * kLanes<T>), sums[0][j]);
  }
  WEFT_UNROLL
  for (int j = 0; j < Vectors; ++j) {
    Vector<T> total = hn::Add(sums[0][j], sums[1][j]);
    if constexpr (kWays == 4) total = hn::Add(total, hn::Add(sums[2][j], sums[3][j]));
    is_whole(j) ? store(total, c + j * kLanes<T>) : store_first(total, c + j * kLanes<T>, lanes);
  }
}

/// The last panel has `Vectors` vectors, and unless `HasMore` it is the only one.
template <class T, int Vectors, bool HasMore>
void row_multiply(const RowShape& shape, const void* a, const void* b, const void* addend, void* c) {
  const T* panel = static_cast<const T*>(b);
  const auto added = [&](int64_t column) {
    return addend != nullptr ? static_cast<const T*>(addend) + column : nullptr;
  };
  int64_t column = 0;
  for (; HasMore && column + kPanelWidth<T> < shape.columns; column += kPanelWidth<T>, panel += shape.panel_stride) {
    row_panel<T, kTileVectors>(shape, static_cast<const T*>(a), panel, added(column), static_cast<T*>(c) + column,
                               kLanes<T>);
  }
  row_panel<T, Vectors>(shape, static_cast<const T*>(a), panel, added(column), static_cast<T*>(c) + column,
                        shape.columns - column - (Vectors - 1) * kLanes<T>);
}

template <class T, int Vectors = kTileVectors>
RowFunction find_row_multiply(int64_t columns) {
  if constexpr (Vectors > 1) {
    if ((columns - 1) % kPanelWidth<T> < (Vectors - 1) * kLanes<T>) return find_row_multiply<T, Vectors - 1>(columns);
  }
  return columns > kPanelWidth<T> ? &row_multiply<T, Vectors, true> : &row_multiply<T, Vectors, false>;
}

template <class T>
void row_dots(const RowShape& shape, const void* a, const void* b, const void* addend, void* c) {
  const auto take = [&]<int Count>(int64_t column) HWY_ATTR {
    const auto totals = dot_products<T, Count>(
        static_cast<const T*>(a), static_cast<const T*>(b) + column * shape.b_stride, shape.b_stride, shape.depth);
    for (int i = 0; i < Count; ++i) {
      static_cast<T*>(c)[column + i] = totals[i] + (addend != nullptr ? static_cast<const T*>(addend)[column + i] : 0);
    }
  };
  int64_t column = 0;
  for (; column + 4 <= shape.columns; column += 4) take.template operator()<4>(column);
  for (; column < shape.columns; ++column) take.template operator()<1>(column);
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
