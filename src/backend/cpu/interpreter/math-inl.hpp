// Elementary functions over the whole range, subnormals, infinities and NaN included. Highway's own are specified
// only on part of it. Each reduces its argument to a short interval and sums a Taylor series there.
#if defined(WEFT_MATH_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef WEFT_MATH_INL
#undef WEFT_MATH_INL
#else
#define WEFT_MATH_INL
#endif

#include <limits>
#include <numbers>

#include "backend/cpu/lanes-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace weft::detail::cpu::HWY_NAMESPACE {

template <class T>
struct Math {
  using V = Vector<T>;
  using Bits = hwy::MakeSigned<T>;
  using BitVector = Vector<Bits>;
  using Limits = std::numeric_limits<T>;

  static constexpr bool kSingle = sizeof(T) == 4;
  static constexpr int kMantissa = Limits::digits - 1;
  static constexpr Bits kBias = Limits::max_exponent - 1;
  /// Adding this rounds a small number to an integer, which is then in the low bits.
  static constexpr T kRounder = T{1.5} * static_cast<T>(Bits{1} << kMantissa);
  /// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
  static constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
  static constexpr T kLn2Low = kSingle ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;

  static HWY_INLINE BitVector bits_of(V x) { return hn::BitCast(Tag<Bits>(), x); }
  static HWY_INLINE V from_bits(BitVector bits) { return hn::BitCast(Tag<T>(), bits); }
  static HWY_INLINE V constant(T value) { return splat(value); }

  // These keep a NaN. On x86 that is what the instructions do with their second operand.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  static HWY_INLINE V at_most(V x, T limit) { return hn::Min(constant(limit), x); }
  static HWY_INLINE V at_least(V x, T limit) { return hn::Max(constant(limit), x); }
#else
  static HWY_INLINE V at_most(V x, T limit) { return hn::IfThenElse(hn::Gt(x, constant(limit)), constant(limit), x); }
  static HWY_INLINE V at_least(V x, T limit) { return hn::IfThenElse(hn::Lt(x, constant(limit)), constant(limit), x); }
#endif

  static constexpr double inverse_factorial(int n) { return n <= 1 ? 1 : inverse_factorial(n - 1) / n; }

  /// 2^n, for an integer n given as n + kRounder.
  static HWY_INLINE V power_of_two(V rounded) {
    return from_bits(hn::Add(hn::ShiftLeft<kMantissa>(bits_of(rounded)), bits_of(constant(1))));
  }

  /// The sum of r^(k - Term) / k! from k = Term on. Two terms at a time take as many instructions as Horner's rule, and
  /// half as long one after the other.
  template <int Term>
  static HWY_INLINE V exp_series(V r, V square) {
    constexpr auto kEven = static_cast<T>(inverse_factorial(Term));
    constexpr auto kOdd = static_cast<T>(inverse_factorial(Term + 1));
    const V pair = hn::MulAdd(constant(kOdd), r, constant(kEven));
    if constexpr (Term == (kSingle ? 6 : 12)) {
      return pair;
    } else {
      return hn::MulAdd(exp_series<Term + 2>(r, square), square, pair);
    }
  }

  /// Splits exp(x) into 2^n (1 + fraction). Returns the fraction, and n + kRounder in `rounded`.
  static HWY_INLINE V split_exp(V x, V& rounded) {
    rounded = hn::MulAdd(x, constant(std::numbers::log2e_v<T>), constant(kRounder));
    const V n = hn::Sub(rounded, constant(kRounder));
    const V r = hn::NegMulAdd(n, constant(kLn2Low), hn::NegMulAdd(n, constant(kLn2High), x));
    const V square = hn::Mul(r, r);
    return hn::MulAdd(exp_series<2>(r, square), square, r);
  }

  static HWY_INLINE V exp(V x) {
    V rounded;
    const V fraction = split_exp(at_least(at_most(x, kSingle ? 89 : 710), kSingle ? -105 : -747), rounded);
    const V n = hn::Sub(rounded, constant(kRounder));
    const V mantissa = hn::Add(fraction, constant(1));
#if HWY_TARGET == HWY_AVX3
    if constexpr (kSingle) {
      return V{_mm512_scalef_ps(mantissa.raw, n.raw)};
    } else {
      return V{_mm512_scalef_pd(mantissa.raw, n.raw)};
    }
#else
    // 2^n may be out of range although the result is not, so it is applied in two halves.
    const V half = hn::MulAdd(n, constant(0.5), constant(kRounder));
    const V rest = hn::Add(hn::Sub(rounded, half), constant(kRounder));
    return hn::Mul(hn::Mul(mantissa, power_of_two(half)), power_of_two(rest));
#endif
  }

  /// exp(x) - 1, where 2^n is normal.
  static HWY_INLINE V moderate_expm1(V x) {
    V rounded;
    const V fraction = split_exp(x, rounded);
    const V scale = power_of_two(rounded);
    return hn::MulAdd(fraction, scale, hn::Sub(scale, constant(1)));
  }

  static HWY_INLINE V expm1(V x) {
    const V moderate = hn::CopySign(moderate_expm1(at_least(at_most(x, 40), -40)), x);
    return hn::IfThenElse(hn::Gt(x, constant(40)), exp(x), moderate);
  }

  static HWY_INLINE V tanh(V x) {
    const V magnitude = at_most(hn::Abs(x), 20);
    const V t = moderate_expm1(hn::Add(magnitude, magnitude));
    return hn::CopySignToAbs(hn::Div(t, hn::Add(t, constant(2))), x);
  }

  static HWY_INLINE V sigmoid(V x) {
    const V e = exp(hn::Neg(hn::Abs(x)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, constant(0)), e, constant(1)), hn::Add(e, constant(1)));
  }

  // The slopes of tanh and sigmoid. They come from 1 - value, which is cheap, wherever that loses at most six bits.
  // Further out they take an exponential of x.
  struct TanhSlope {
    static constexpr T kLargestValue = 0.985;
    static HWY_INLINE V from_value(V value) { return hn::NegMulAdd(value, value, constant(1)); }
    static HWY_INLINE V in_tail(V value, V x) {
      const V factor = hn::Abs(value) + constant(1);
      return factor * factor * exp(hn::Abs(x) * constant(-2));
    }
  };
  struct SigmoidSlope {
    static constexpr T kLargestValue = 0.98;
    static HWY_INLINE V from_value(V value) { return value * (constant(1) - value); }
    static HWY_INLINE V in_tail(V value, V x) { return value * value * exp(hn::Neg(x)); }
  };

  /// The sum of 2 z^(k - Term) / (2k + 1) from k = Term on.
  template <int Term>
  static HWY_INLINE V log_series(V z) {
    constexpr auto kCoefficient = static_cast<T>(2.0 / (2 * Term + 1));
    if constexpr (Term == (kSingle ? 4 : 10)) {
      return constant(kCoefficient);
    } else {
      return hn::MulAdd(log_series<Term + 1>(z), z, constant(kCoefficient));
    }
  }

  /// log(x) in the base where log(2) is `two_high + two_low` and log(e) is `scale`.
  static HWY_INLINE V logarithm(V x, T two_high, T two_low, T scale) {
    // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2.
    const auto is_tiny = hn::Lt(x, constant(Limits::min()));
    const BitVector bits = bits_of(hn::IfThenElse(is_tiny, hn::Mul(x, constant(0x1p54)), x));
    const BitVector exponent =
        hn::ShiftRight<kMantissa>(hn::Sub(bits, bits_of(constant(std::numbers::sqrt2_v<T> / 2))));
    const V f = hn::Sub(from_bits(hn::Sub(bits, hn::ShiftLeft<kMantissa>(exponent))), constant(1));
    const V n = hn::Sub(from_bits(hn::Add(exponent, bits_of(constant(kRounder)))),
                        hn::IfThenElse(is_tiny, constant(kRounder + 54), constant(kRounder)));

    // log(1 + f) = 2 atanh(s) = f - s (f - tail), with s = f / (2 + f).
    const V s = hn::Div(f, hn::Add(f, constant(2)));
    const V z = hn::Mul(s, s);
    const V correction = hn::MulAdd(s * constant(scale), z * log_series<1>(z) - f, n * constant(two_low));
    const V result = hn::MulAdd(n, constant(two_high), hn::MulAdd(f, constant(scale), correction));

    const V infinity = constant(Limits::infinity());
    const V not_positive = hn::IfThenElse(hn::Eq(x, constant(0)), hn::Neg(infinity), constant(Limits::quiet_NaN()));
    return hn::IfThenElse(hn::Gt(x, constant(0)), hn::IfThenElse(hn::Eq(x, infinity), x, result), not_positive);
  }

  static HWY_INLINE V log(V x) { return logarithm(x, kLn2High, kLn2Low, 1); }
  static HWY_INLINE V log2(V x) { return logarithm(x, 1, 0, std::numbers::log2e_v<T>); }
  static HWY_INLINE V log10(V x) {
    return logarithm(x, kSingle ? 0x1.344p-2 : 0x1.34413508p-2, kSingle ? 0x1.3509f79fef312p-18 : 0x1.f79fef311f12bp-34,
                     std::numbers::log10e_v<T>);
  }

  /// The quotient undoes the rounding of 1 + x.
  static HWY_INLINE V log1p(V x) {
    const V u = hn::Add(x, constant(1));
    const auto is_x = hn::Or(hn::Eq(u, constant(1)), hn::Eq(u, constant(Limits::infinity())));
    return hn::IfThenElse(is_x, x, hn::Mul(log(u), hn::Div(x, hn::Sub(u, constant(1)))));
  }

  static HWY_INLINE V softplus(V x) { return hn::Add(at_least(x, 0), log1p(exp(hn::Neg(hn::Abs(x))))); }

  static HWY_INLINE V logaddexp(V a, V b) {
    const V gap = hn::IfThenZeroElse(a == b, hn::Abs(a - b));  // also between equal infinities
    return maximum(a, b) + log1p(exp(hn::Neg(gap)));
  }

  static HWY_INLINE V xlogy(V x, V y) { return hn::IfThenZeroElse(hn::And(x == constant(0), y == y), x * log(y)); }

  /// exp(x) / 2 for a large x, in two factors because exp(x) overflows first.
  static HWY_INLINE V half_exp(V x) {
    const V root = exp(x * constant(0.5));
    return root * constant(0.5) * root;
  }

  static HWY_INLINE V sinh(V x) {
    const V magnitude = hn::Abs(x);
    const V t = moderate_expm1(at_most(magnitude, 40));
    const V moderate = (t + t / (t + constant(1))) * constant(0.5);
    return hn::CopySign(hn::IfThenElse(magnitude > constant(40), half_exp(magnitude), moderate), x);
  }

  static HWY_INLINE V cosh(V x) {
    const V magnitude = hn::Abs(x);
    const V e = exp(magnitude);
    return hn::IfThenElse(magnitude > constant(40), half_exp(magnitude), (e + constant(1) / e) * constant(0.5));
  }

  /// log(|x| + sqrt(1 + x^2)), which is log(2 |x|) long before the square overflows.
  static HWY_INLINE V asinh(V x) {
    const V magnitude = hn::Abs(x);
    const auto is_huge = magnitude > constant(0x1p60);
    const V excess = x * x / (constant(1) + hn::Sqrt(hn::MulAdd(x, x, constant(1))));
    const V doubling = hn::IfThenElseZero(is_huge, constant(std::numbers::ln2_v<T>));
    return hn::CopySign(log1p(magnitude + hn::IfThenZeroElse(is_huge, excess)) + doubling, x);
  }
};

}  // namespace weft::detail::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
