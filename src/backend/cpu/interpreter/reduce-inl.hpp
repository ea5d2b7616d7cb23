// Reductions within a tile. Both kinds combine blocks of 16 first, so a sum's error grows as in pairwise summation.
#if defined(WEFT_REDUCE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_REDUCE_INL
#undef WEFT_REDUCE_INL
#else
#define WEFT_REDUCE_INL
#endif

#include <limits>

#include "backend/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T, Op Reduction>
struct Reduce {
  using V = Vector<T>;
  static constexpr int64_t kBlock = 16;

  static HWY_INLINE V identity() {
    constexpr T kInfinity = std::numeric_limits<T>::infinity();
    return splat<T>(Reduction == Op::sum ? 0 : (Reduction == Op::max ? -kInfinity : kInfinity));
  }

  template <class Any>
  static HWY_INLINE Any combine(Any a, Any b) {
    if constexpr (Reduction == Op::sum) return hn::Add(a, b);
    if constexpr (Reduction == Op::max) return maximum(a, b);
    if constexpr (Reduction == Op::min) return minimum(a, b);
  }

  /// Combines up to kBlock vectors that lie `stride` elements apart. The processor overlaps one block with the next.
  template <bool Partial>
  static HWY_INLINE V block(const T* first, int64_t stride, int64_t count, int64_t lanes = 0) {
    V total = identity();
    for (int64_t index = 0; index < std::min(count, kBlock); ++index) {
      total = combine(total, Partial ? load_first(first + index * stride, lanes) : load(first + index * stride));
    }
    return total;
  }

  /// A vector whose lanes combine to the row's result.
  static HWY_INLINE V row_lanes(const T* in, int64_t whole, int64_t rest) {
    V total = identity();
    if (rest > 0) total = hn::IfThenElse(hn::FirstN(Tag<T>(), rest), load_first(in + whole * kLanes<T>, rest), total);
    if (whole <= kBlock) return combine(total, block<false>(in, kLanes<T>, whole));
    for (int64_t start = 0; start < whole; start += kBlock * kBlock) {
      V blocks = identity();
      for (int64_t first = start; first < std::min(start + kBlock * kBlock, whole); first += kBlock) {
        blocks = combine(blocks, block<false>(in + first * kLanes<T>, kLanes<T>, whole - first));
      }
      total = combine(total, blocks);
    }
    return total;
  }

  static void rows(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
    const TileView in = views[loop.in[0]];
    T* out = views[loop.out].row<T>(0);
    for (int64_t row = 0; row < rows; row += 4) {
      V lanes[4];
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        lanes[i] =
            row + i < rows ? row_lanes(in.row<T>(row + i), columns / kLanes<T>, columns % kLanes<T>) : identity();
      }
      const std::array<T, 4> totals = across_lanes(lanes, [](auto a, auto b) HWY_ATTR { return combine(a, b); });
      WEFT_UNROLL
      for (int i = 0; i < 4; ++i) {
        if (row + i < rows) out[row + i] = totals[i];
      }
    }
  }

  static void columns(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
    const int64_t stride = views[loop.in[0]].row_stride / static_cast<int64_t>(sizeof(T));
    T* out = views[loop.out].row<T>(0);
    for (int64_t first = 0; first < rows; first += kBlock) {
      const T* in = views[loop.in[0]].row<T>(first);
      int64_t column = 0;
      for (; column + kLanes<T> <= columns; column += kLanes<T>) {
        const V part = block<false>(in + column, stride, rows - first);
        store(first == 0 ? part : combine(load(out + column), part), out + column);
      }
      if (const int64_t rest = columns - column; rest > 0) {
        const V part = block<true>(in + column, stride, rows - first, rest);
        store_first(first == 0 ? part : combine(load_first(out + column, rest), part), out + column, rest);
      }
    }
  }
};

template <class T>
LoopFunction find_row_reduction(Op op) {
  if (op == Op::sum) return &Reduce<T, Op::sum>::rows;
  return op == Op::max ? &Reduce<T, Op::max>::rows : &Reduce<T, Op::min>::rows;
}

template <class T>
LoopFunction find_column_reduction(Op op) {
  if (op == Op::sum) return &Reduce<T, Op::sum>::columns;
  return op == Op::max ? &Reduce<T, Op::max>::columns : &Reduce<T, Op::min>::columns;
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
