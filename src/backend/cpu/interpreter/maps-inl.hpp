// The functions that run over a tile on their own, outside a chain.
#if defined(WEFT_MAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MAPS_INL
#undef WEFT_MAPS_INL
#else
#define WEFT_MAPS_INL
#endif

#include "backend/cpu/interpreter/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// Applies a formula to a tile, `Count` vectors at a time. A formula is one long chain of dependent instructions, and a
/// processor looks too few instructions ahead to overlap many, so it pays to interleave several in the code.
template <class T, auto Formula, int Count, std::size_t... Operand>
void map_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  if constexpr (Count > 1) {
    if (columns % (Count * kLanes<T>) != 0 && rows > 1)
      return map_tile<T, Formula, Count / 2, Operand...>(loop, views, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const std::array in{views[loop.in[Operand]].template row<T>(row)...};
    T* out = views[loop.out].row<T>(row);
    int64_t column = 0;
    for (; column + Count * kLanes<T> <= columns; column += Count * kLanes<T>) {
      Vector<T> values[Count];
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i) values[i] = Formula(load(in[Operand] + column + i * kLanes<T>)...).lanes;
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i) store(values[i], out + column + i * kLanes<T>);
    }
    for (; column < columns; column += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, columns - column);
      store_first(Formula(load_first(in[Operand] + column, count)...).lanes, out + column, count);
    }
  }
}

template <class T, Op Function, auto Formula>
LoopFunction map_for() {
  // Interleaving is worth its code only for the functions that networks lean on.
  constexpr int kCount = Function == Op::exp || Function == Op::sigmoid || Function == Op::tanh ? 4 : 1;
  if constexpr (info_of(Function).operand_count == 1) {
    return &map_tile<T, Formula, kCount, 0>;
  } else {
    return &map_tile<T, Formula, kCount, 0, 1>;
  }
}

template <class T>
LoopFunction find_map(Op op) {
  switch (op) {
#define WEFT_MAP_CASE(name, ...) \
  case Op::name: return map_for<T, Op::name, &Math<T>::name>();
    WEFT_MATHS_OPS(WEFT_MAP_CASE)
#undef WEFT_MAP_CASE
    default: return nullptr;
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
