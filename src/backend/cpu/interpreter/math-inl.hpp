// The formulas of codegen/maths, in the vocabulary that computes on SIMD vectors. formulas-inl.hpp defines each word.
#if defined(WEFT_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MATH_INL
#undef WEFT_MATH_INL
#else
#define WEFT_MATH_INL
#endif

#include <cmath>
#include <limits>
#include <numbers>

#include "backend/cpu/lanes-inl.hpp"
#include "codegen/maths/polynomials.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

// GCC does not give a friend the instruction set of the code around it.
#define WEFT_OPERATOR friend HWY_INLINE HWY_ATTR
#define WEFT_FORMULA static HWY_INLINE

template <class T>
struct Math {
  using Unsigned = hwy::MakeUnsigned<T>;

  static constexpr bool kHasFma = HWY_NATIVE_FMA;
  static constexpr bool kHasScale = HWY_TARGET == HWY_AVX3;

  struct Mask {
    hn::Mask<Tag<T>> lanes;

    WEFT_OPERATOR Mask operator&&(Mask a, Mask b) { return {hn::And(a.lanes, b.lanes)}; }
    WEFT_OPERATOR Mask operator||(Mask a, Mask b) { return {hn::Or(a.lanes, b.lanes)}; }
    WEFT_OPERATOR Mask operator!=(Mask a, Mask b) { return {hn::Xor(a.lanes, b.lanes)}; }
  };

  struct Real {
    HWY_INLINE Real(Vector<T> vector) : lanes(vector) {}
    HWY_INLINE Real(double number) : lanes(splat(static_cast<T>(number))) {}
    Vector<T> lanes;

    WEFT_OPERATOR Real operator-(Real x) { return hn::Neg(x.lanes); }
    WEFT_OPERATOR Real operator+(Real a, Real b) { return hn::Add(a.lanes, b.lanes); }
    WEFT_OPERATOR Real operator-(Real a, Real b) { return hn::Sub(a.lanes, b.lanes); }
    WEFT_OPERATOR Real operator*(Real a, Real b) { return hn::Mul(a.lanes, b.lanes); }
    WEFT_OPERATOR Real operator/(Real a, Real b) { return hn::Div(a.lanes, b.lanes); }
    WEFT_OPERATOR Mask operator==(Real a, Real b) { return {hn::Eq(a.lanes, b.lanes)}; }
    WEFT_OPERATOR Mask operator<(Real a, Real b) { return {hn::Lt(a.lanes, b.lanes)}; }
    WEFT_OPERATOR Mask operator>(Real a, Real b) { return b < a; }
  };

  struct Bits {
    HWY_INLINE Bits(Vector<Unsigned> vector) : lanes(vector) {}
    HWY_INLINE Bits(int number) : lanes(splat(static_cast<Unsigned>(number))) {}
    Vector<Unsigned> lanes;

    WEFT_OPERATOR Bits operator+(Bits a, Bits b) { return hn::Add(a.lanes, b.lanes); }
    WEFT_OPERATOR Bits operator-(Bits a, Bits b) { return hn::Sub(a.lanes, b.lanes); }
    WEFT_OPERATOR Bits operator&(Bits a, Bits b) { return hn::And(a.lanes, b.lanes); }
    WEFT_OPERATOR Bits operator^(Bits a, Bits b) { return hn::Xor(a.lanes, b.lanes); }
    WEFT_OPERATOR Mask operator==(Bits a, Bits b) { return {hn::RebindMask(Tag<T>(), hn::Eq(a.lanes, b.lanes))}; }
  };

  WEFT_FORMULA Real fma(Real a, Real b, Real c) { return hn::MulAdd(a.lanes, b.lanes, c.lanes); }
  WEFT_FORMULA Real fms(Real a, Real b, Real c) { return hn::MulSub(a.lanes, b.lanes, c.lanes); }
  WEFT_FORMULA Real fnma(Real a, Real b, Real c) { return hn::NegMulAdd(a.lanes, b.lanes, c.lanes); }
  WEFT_FORMULA Real abs(Real x) { return hn::Abs(x.lanes); }
  WEFT_FORMULA Real sqrt(Real x) { return hn::Sqrt(x.lanes); }
  WEFT_FORMULA Real copysign(Real size, Real sign) { return hn::CopySign(size.lanes, sign.lanes); }
  WEFT_FORMULA Mask is_nan(Real x) { return {hn::IsNaN(x.lanes)}; }
  WEFT_FORMULA Real select(Mask mask, Real a, Real b) { return hn::IfThenElse(mask.lanes, a.lanes, b.lanes); }
  WEFT_FORMULA Real only_if(Mask mask, Real x) { return hn::IfThenElseZero(mask.lanes, x.lanes); }
  WEFT_FORMULA Real zero_if(Mask mask, Real x) { return hn::IfThenZeroElse(mask.lanes, x.lanes); }

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  WEFT_FORMULA Real lesser(Real a, Real b) { return hn::Min(a.lanes, b.lanes); }
  WEFT_FORMULA Real greater(Real a, Real b) { return hn::Max(a.lanes, b.lanes); }
#else
  WEFT_FORMULA Real lesser(Real a, Real b) { return select(a < b, a, b); }
  WEFT_FORMULA Real greater(Real a, Real b) { return select(a > b, a, b); }
#endif

#if HWY_TARGET == HWY_AVX3
  WEFT_FORMULA Real scale(Real x, Real n) {
    if constexpr (sizeof(T) == 4) {
      return Vector<T>{_mm512_scalef_ps(x.lanes.raw, n.lanes.raw)};
    } else {
      return Vector<T>{_mm512_scalef_pd(x.lanes.raw, n.lanes.raw)};
    }
  }
#endif

  WEFT_FORMULA Bits bits_of(Real x) { return hn::BitCast(Tag<Unsigned>(), x.lanes); }
  WEFT_FORMULA Real from_bits(Bits bits) { return hn::BitCast(Tag<T>(), bits.lanes); }
  template <int Count>
  WEFT_FORMULA Bits shift_left(Bits bits) {
    return hn::ShiftLeft<Count>(bits.lanes);
  }
  template <int Count>
  WEFT_FORMULA Bits shift_right(Bits bits) {
    return hn::ShiftRight<Count>(bits.lanes);
  }

  template <Op Function>
  static HWY_NOINLINE Real library(Real x) {
    static_assert(Function == Op::sin || Function == Op::cos || Function == Op::erfc);
    std::array<T, kLanes<T>> lanes;
    store(x.lanes, lanes.data());
    for (T& lane : lanes)
      lane = Function == Op::sin ? std::sin(lane) : (Function == Op::cos ? std::cos(lane) : std::erfc(lane));
    return load(lanes.data());
  }

  template <auto Rare, class... Arguments>
  WEFT_FORMULA Real patch(Mask mask, Real usual, Arguments... arguments) {
    return hn::AllFalse(Tag<T>(), mask.lanes) ? usual : select(mask, Rare(arguments...), usual);
  }

#include "codegen/maths/formulas-inl.hpp"
};

#undef WEFT_FORMULA
#undef WEFT_OPERATOR

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
