// The functions that run over a tile on their own, outside a chain.
#if defined(WEFT_MAPS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MAPS_INL
#undef WEFT_MAPS_INL
#else
#define WEFT_MAPS_INL
#endif

#include "backend/cpu/interpreter/erf-inl.hpp"
#include "backend/cpu/interpreter/math-inl.hpp"
#include "backend/cpu/interpreter/trigonometry-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

/// Highway's portable versions of these lose the sign of zero, or round twice.
template <class T>
struct Rounding {
  using V = Vector<T>;

  static HWY_INLINE V round(V x) {
    const V whole = splat(1 / Math<T>::Limits::epsilon());  // from here on every number is an integer
    return hn::IfThenElse(hn::Abs(x) < whole, hn::CopySign(hn::Abs(x) + whole - whole, x), x);
  }
  static HWY_INLINE V floor(V x) { return round(x) - hn::IfThenElseZero(round(x) > x, splat<T>(1)); }
  static HWY_INLINE V ceil(V x) { return hn::Neg(floor(hn::Neg(x))); }
  static HWY_INLINE V trunc(V x) { return hn::CopySign(floor(hn::Abs(x)), x); }
};

template <class T, auto Function, std::size_t... Operand>
void map_tile(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    const std::array in{views[loop.in[Operand]].template row<T>(row)...};
    T* out = views[loop.out].row<T>(row);
    int64_t column = 0;
    for (; column + kLanes<T> <= columns; column += kLanes<T>)
      store(Function(load(in[Operand] + column)...), out + column);
    if (column < columns)
      store_first(Function(load_first(in[Operand] + column, columns - column)...), out + column, columns - column);
  }
}

/// For the functions that networks lean on. Each is one long chain of dependent instructions, and a processor looks
/// too few instructions ahead to overlap many, so several vectors go through it side by side.
template <class T, auto Function, int Count = 4>
void map_side_by_side(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  if (columns % (Count * kLanes<T>) != 0 && rows > 1) {
    constexpr LoopFunction kNarrower = Count > 2 ? &map_side_by_side<T, Function, 2> : &map_tile<T, Function, 0>;
    return kNarrower(loop, views, rows, columns);
  }
  for (int64_t row = 0; row < rows; ++row) {
    const T* in = views[loop.in[0]].row<T>(row);
    T* out = views[loop.out].row<T>(row);
    int64_t column = 0;
    for (; column + Count * kLanes<T> <= columns; column += Count * kLanes<T>) {
      Vector<T> values[Count];
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i) values[i] = Function(load(in + column + i * kLanes<T>));
      WEFT_UNROLL
      for (int i = 0; i < Count; ++i) store(values[i], out + column + i * kLanes<T>);
    }
    for (; column < columns; column += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, columns - column);
      store_first(Function(load_first(in + column, count)), out + column, count);
    }
  }
}

template <class T, class Slope>
HWY_INLINE Vector<T> slope_anywhere(Vector<T> value, Vector<T> x) {
  const auto is_far = hn::Abs(value) > splat(Slope::kLargestValue);
  return hn::IfThenElse(is_far, Slope::in_tail(value, x), Slope::from_value(value));
}

/// Most values are not in a tail, so four vectors share one test, and x is not even read.
template <class T, class Slope>
void map_slope(const TileLoop& loop, const TileView* views, int64_t rows, int64_t columns) {
  constexpr int kCount = 4;
  for (int64_t row = 0; row < rows; ++row) {
    const T* values = views[loop.in[0]].row<T>(row);
    const T* x = views[loop.in[1]].row<T>(row);
    T* out = views[loop.out].row<T>(row);
    int64_t column = 0;
    for (; column + kCount * kLanes<T> <= columns; column += kCount * kLanes<T>) {
      Vector<T> own[kCount];
      auto is_far = hn::FirstN(Tag<T>(), 0);
      WEFT_UNROLL
      for (int i = 0; i < kCount; ++i) {
        own[i] = load(values + column + i * kLanes<T>);
        is_far = hn::Or(is_far, hn::Abs(own[i]) > splat(Slope::kLargestValue));
      }
      if (hn::AllFalse(Tag<T>(), is_far)) {
        WEFT_UNROLL
        for (int i = 0; i < kCount; ++i) own[i] = Slope::from_value(own[i]);
      } else {
        WEFT_UNROLL
        for (int i = 0; i < kCount; ++i) own[i] = slope_anywhere<T, Slope>(own[i], load(x + column + i * kLanes<T>));
      }
      WEFT_UNROLL
      for (int i = 0; i < kCount; ++i) store(own[i], out + column + i * kLanes<T>);
    }
    for (; column < columns; column += kLanes<T>) {
      const int64_t count = std::min(kLanes<T>, columns - column);
      const Vector<T> value = load_first(values + column, count);
      const bool is_near = hn::AllFalse(Tag<T>(), hn::Abs(value) > splat(Slope::kLargestValue));
      const Vector<T> slope =
          is_near ? Slope::from_value(value) : slope_anywhere<T, Slope>(value, load_first(x + column, count));
      count == kLanes<T> ? store(slope, out + column) : store_first(slope, out + column, count);
    }
  }
}

template <class T>
LoopFunction find_map(Op op) {
  switch (op) {
    case Op::floor: return &map_tile<T, &Rounding<T>::floor, 0>;
    case Op::ceil: return &map_tile<T, &Rounding<T>::ceil, 0>;
    case Op::round: return &map_tile<T, &Rounding<T>::round, 0>;
    case Op::trunc: return &map_tile<T, &Rounding<T>::trunc, 0>;
    case Op::exp: return &map_side_by_side<T, &Math<T>::exp>;
    case Op::expm1: return &map_tile<T, &Math<T>::expm1, 0>;
    case Op::log: return &map_tile<T, &Math<T>::log, 0>;
    case Op::log1p: return &map_tile<T, &Math<T>::log1p, 0>;
    case Op::log2: return &map_tile<T, &Math<T>::log2, 0>;
    case Op::log10: return &map_tile<T, &Math<T>::log10, 0>;
    case Op::sigmoid: return &map_side_by_side<T, &Math<T>::sigmoid>;
    case Op::softplus: return &map_tile<T, &Math<T>::softplus, 0>;
    case Op::sinh: return &map_tile<T, &Math<T>::sinh, 0>;
    case Op::cosh: return &map_tile<T, &Math<T>::cosh, 0>;
    case Op::tanh: return &map_side_by_side<T, &Math<T>::tanh>;
    case Op::tanh_slope: return &map_slope<T, typename Math<T>::TanhSlope>;
    case Op::sigmoid_slope: return &map_slope<T, typename Math<T>::SigmoidSlope>;
    case Op::asinh: return &map_tile<T, &Math<T>::asinh, 0>;
    case Op::sin: return &map_tile<T, &Trigonometry<T>::sin, 0>;
    case Op::cos: return &map_tile<T, &Trigonometry<T>::cos, 0>;
    case Op::erf: return &map_tile<T, &ErrorFunction<T>::erf, 0>;
    case Op::erfc: return &map_tile<T, &ErrorFunction<T>::erfc, 0>;
    case Op::logaddexp: return &map_tile<T, &Math<T>::logaddexp, 0, 1>;
    case Op::xlogy: return &map_tile<T, &Math<T>::xlogy, 0, 1>;
    case Op::atan2: return &map_tile<T, &Trigonometry<T>::atan2, 0, 1>;
    case Op::hypot: return &map_tile<T, &Trigonometry<T>::hypot, 0, 1>;
    default: return nullptr;
  }
}

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
