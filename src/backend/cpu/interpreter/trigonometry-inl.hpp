// The circular functions, and the length and angle of a point.
#if defined(WEFT_TRIGONOMETRY_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_TRIGONOMETRY_INL
#undef WEFT_TRIGONOMETRY_INL
#else
#define WEFT_TRIGONOMETRY_INL
#endif

#include <cmath>

#include "backend/cpu/interpreter/math-inl.hpp"
#include "backend/cpu/interpreter/polynomials.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
struct Trigonometry {
  using V = Vector<T>;
  using M = Math<T>;

  /// pi / 2, to three times the precision of T.
  static constexpr std::array<T, 3> kQuarterTurn{M::kSingle ? 0x1.921fb6p+0 : 0x1.921fb54442d18p+0,
                                                 M::kSingle ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54,
                                                 M::kSingle ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110};
  /// Up to here, that is enough for the numbers closest to a multiple of pi / 2.
  static constexpr T kReach = M::kSingle ? 0x1p17 : 0x1p40;

  /// The sum of (-z)^k / (Power + 2k)! from k = 0 on.
  template <int Power>
  static HWY_INLINE V series(V z) {
    constexpr auto kCoefficient = static_cast<T>(M::inverse_factorial(Power));
    if constexpr (Power >= (M::kSingle ? 9 : 16)) {
      return splat(kCoefficient);
    } else {
      return hn::NegMulAdd(series<Power + 2>(z), z, splat(kCoefficient));
    }
  }

  /// sin(x + quarters pi / 2), for x from 0 to kReach.
  static HWY_INLINE V shifted_sine(V x, typename M::Bits quarters) {
    const V rounded = hn::MulAdd(x, splat<T>(2 * std::numbers::inv_pi), splat(M::kRounder));
    const V n = rounded - splat(M::kRounder);
    V r = x;
    for (const T part : kQuarterTurn) r = hn::NegMulAdd(n, splat(part), r);
    const V z = r * r;
    const V sine = hn::NegMulAdd(series<3>(z), z * r, r);
    const V cosine = hn::NegMulAdd(series<2>(z), z, splat<T>(1));

    // The quadrant's low bit chooses the function, and the next one the sign.
    constexpr int kSignBit = 8 * sizeof(T) - 1;
    const auto quadrant = M::bits_of(rounded) + splat(quarters);
    const auto is_odd = hn::RebindMask(Tag<T>(), hn::TestBit(quadrant, splat<typename M::Bits>(1)));
    return with_sign_flipped(hn::IfThenElse(is_odd, cosine, sine), M::from_bits(hn::ShiftLeft<kSignBit - 1>(quadrant)));
  }

  /// x, negated where `by` has its sign bit set.
  static HWY_INLINE V with_sign_flipped(V x, V by) { return hn::Xor(x, hn::And(by, hn::SignBit(Tag<T>()))); }

  /// `result`, with the C library's in the lanes beyond kReach. Without a fused multiply-add, that is all of them.
  static HWY_INLINE V or_from_library(V result, V x, T (*function)(T)) {
    if (!HWY_NATIVE_FMA) return each_lane(function, x);
    const auto is_far = hn::Abs(x) > splat(kReach);
    return HWY_LIKELY(hn::AllFalse(Tag<T>(), is_far)) ? result : hn::IfThenElse(is_far, each_lane(function, x), result);
  }

  static HWY_INLINE V sin(V x) {
    return or_from_library(with_sign_flipped(shifted_sine(hn::Abs(x), 0), x), x, [](T far) { return std::sin(far); });
  }

  static HWY_INLINE V cos(V x) {
    return or_from_library(shifted_sine(hn::Abs(x), 1), x, [](T far) { return std::cos(far); });
  }

  static HWY_INLINE V atan2(V y, V x) {
    const V across = hn::Abs(x);
    const V up = hn::Abs(y);
    const auto is_steep = up > across;
    const V ratio = hn::IfThenElse(is_steep, across, up) / hn::IfThenElse(is_steep, up, across);
    const V t = hn::IfThenElse(up == across, hn::IfThenZeroElse(up == splat<T>(0), splat<T>(1)), ratio);
    const V z = t * t;
    const V octant = hn::MulAdd(polynomial(Polynomials<T>::kAtan, z), z * t, t);

    // The angle is `octant` forwards or backwards from 0, 1 or 2 quarter turns.
    const auto is_left = hn::CopySignToAbs(splat<T>(1), x) < splat<T>(0);
    const V quarters = hn::IfThenElse(is_steep, splat<T>(1), hn::IfThenElseZero(is_left, splat<T>(2)));
    const V rest = hn::IfThenElse(hn::Xor(is_steep, is_left), hn::Neg(octant), octant);
    return hn::CopySign(
        hn::MulAdd(quarters, splat(kQuarterTurn[0]), hn::MulAdd(quarters, splat(kQuarterTurn[1]), rest)), y);
  }

  static HWY_INLINE V hypot(V x, V y) {
    // A power of two brings the squares into range.
    constexpr T kLarge = M::kSingle ? 0x1p50 : 0x1p400;
    constexpr T kFactor = M::kSingle ? 0x1p100 : 0x1p700;
    const V larger = maximum(hn::Abs(x), hn::Abs(y));
    const auto choose = [&](T if_large, T if_small) HWY_ATTR {
      return hn::IfThenElse(larger > splat(kLarge), splat(if_large),
                            hn::IfThenElse(larger < splat(1 / kLarge), splat(if_small), splat<T>(1)));
    };
    const V a = x * choose(1 / kFactor, kFactor);
    const V b = y * choose(1 / kFactor, kFactor);
    const V length = hn::Sqrt(hn::MulAdd(a, a, b * b)) * choose(kFactor, 1 / kFactor);
    return hn::IfThenElse(hn::Or(hn::IsInf(x), hn::IsInf(y)), splat(M::Limits::infinity()), length);
  }
};

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
