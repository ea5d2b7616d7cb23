// The element-wise ops on floats, each as a loop over a tile.
#if defined(WEFT_MAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MAPS_INL
#undef WEFT_MAPS_INL
#else
#define WEFT_MAPS_INL
#endif

#include <utility>

#include "backend/cpu/interpreter/math-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// The ops that need no formula. A bool is a mask here: all ones or all zeros, as wide as the float.
template <class T>
struct Arithmetic {
  using Real = typename Math<T>::Real;

  static HWY_INLINE Real as_real(hn::Mask<Tag<T>> mask) { return hn::VecFromMask(Tag<T>(), mask); }

  static HWY_INLINE Real negative(Real x) { return -x; }
  static HWY_INLINE Real abs(Real x) { return Math<T>::abs(x); }
  static HWY_INLINE Real sqrt(Real x) { return Math<T>::sqrt(x); }
  static HWY_INLINE Real add(Real a, Real b) { return a + b; }
  static HWY_INLINE Real subtract(Real a, Real b) { return a - b; }
  static HWY_INLINE Real multiply(Real a, Real b) { return a * b; }
  static HWY_INLINE Real divide(Real a, Real b) { return a / b; }
  static HWY_INLINE Real copysign(Real a, Real b) { return Math<T>::copysign(a, b); }
  static HWY_INLINE Real equal(Real a, Real b) { return as_real(hn::Eq(a.lanes, b.lanes)); }
  static HWY_INLINE Real not_equal(Real a, Real b) { return logical_not(equal(a, b)); }
  static HWY_INLINE Real less(Real a, Real b) { return as_real(hn::Lt(a.lanes, b.lanes)); }
  static HWY_INLINE Real less_equal(Real a, Real b) { return as_real(hn::Le(a.lanes, b.lanes)); }
  static HWY_INLINE Real logical_not(Real x) { return hn::Not(x.lanes); }
  static HWY_INLINE Real logical_and(Real a, Real b) { return hn::And(a.lanes, b.lanes); }
  static HWY_INLINE Real logical_or(Real a, Real b) { return hn::Or(a.lanes, b.lanes); }
  static HWY_INLINE Real where(Real mask, Real a, Real b) {
    return hn::Or(hn::And(mask.lanes, a.lanes), hn::AndNot(mask.lanes, b.lanes));
  }
};

/// Applies a function to a tile, `Count` vectors at a time. The first parameter has a bit for each operand that is one
/// number per row.
template <class T, auto Function, int Count, std::size_t... Operand>
void map_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  // Such a number is read from a vector of copies, and its column is masked to 0.
  const std::array<int64_t, sizeof...(Operand)> moves{(loop.parameters[0] >> Operand & 1) - 1 ...};
  std::array<std::array<T, kLanes<T>>, sizeof...(Operand)> copies;
  const auto row_of = [&](std::size_t operand, int64_t row) HWY_ATTR -> const T* {
    const T* start = views[loop.in[operand]].row<T>(row);
    if (moves[operand] == 0) store(splat(*start), copies[operand].data());
    return moves[operand] == 0 ? copies[operand].data() : start;
  };
  for (int64_t row = 0; row < rows; ++row) {
    const std::array in{row_of(Operand, row)...};
    T* out = views[loop.out].row<T>(row);
    int64_t column = 0;
    for (; column + Count * kLanes<T> <= columns; column += Count * kLanes<T>) {
      Vector<T> values[Count];
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i)
        values[i] = Function(load(in[Operand] + ((column + i * kLanes<T>)&moves[Operand]))...).lanes;
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i) store(values[i], out + column + i * kLanes<T>);
    }
    for (; column < columns; column += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, columns - column);
      store_first(Function(load_first(in[Operand] + (column & moves[Operand]), count)...).lanes, out + column, count);
    }
  }
}

template <class T, Op Which, auto Function, std::size_t... Operand>
LoopFunction map_for(std::index_sequence<Operand...> /*operands*/) {
  // A formula is one long chain of dependent instructions, and a processor looks too few ahead to overlap many. Writing
  // several side by side is worth its code only for the functions that networks lean on.
  constexpr int kCount = Which == Op::exp || Which == Op::sigmoid || Which == Op::tanh ? 4 : 1;
  return &map_tile<T, Function, kCount, Operand...>;
}

template <Op Which>
using OperandsOf = std::make_index_sequence<info_of(Which).operand_count>;

template <class T>
LoopFunction find_map(Op op) {
  switch (op) {
#define WEFT_FORMULA_CASE(name, ...) \
  case Op::name: return map_for<T, Op::name, &Math<T>::name>(OperandsOf<Op::name>());
    WEFT_MATHS_OPS(WEFT_FORMULA_CASE)
    WEFT_PIECEWISE_OPS(WEFT_FORMULA_CASE)
#undef WEFT_FORMULA_CASE
#define WEFT_CASE(name) \
  case Op::name: return map_for<T, Op::name, &Arithmetic<T>::name>(OperandsOf<Op::name>());
    // clang-format off
    WEFT_CASE(negative) WEFT_CASE(abs) WEFT_CASE(sqrt) WEFT_CASE(add) WEFT_CASE(subtract) WEFT_CASE(multiply)
    WEFT_CASE(divide) WEFT_CASE(copysign) WEFT_CASE(equal) WEFT_CASE(not_equal) WEFT_CASE(less) WEFT_CASE(less_equal)
    WEFT_CASE(logical_not) WEFT_CASE(logical_and) WEFT_CASE(logical_or) WEFT_CASE(where)
    // clang-format on
#undef WEFT_CASE
                default : return nullptr;
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
