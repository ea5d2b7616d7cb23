// The exponential, the logarithm, and the functions made of them. Each reduces its argument to a short interval and
// sums a Taylor series there.

/// ln 2 in two parts. The first is short, so that its product with an exponent is exact.
static constexpr T kLn2High = kSingle ? 0x1.62e4p-1 : 0x1.62e42feep-1;
static constexpr T kLn2Low = kSingle ? 0x1.7f7d1cf79abcap-20 : 0x1.a39ef35793c76p-33;

/// 2^n, for an integer n given as n + kRounder.
WEFT_FORMULA Real power_of_two(Real rounded) { return from_bits(shift_left<kMantissa>(bits_of(rounded)) + bits_of(1)); }

/// The sum of r^(k - Term) / k! from k = Term on. Taking two terms at a time needs as many instructions as Horner's
/// rule, but halves the chain of instructions that wait for each other.
template <int Term>
WEFT_FORMULA Real exp_series(Real r, Real square) {
  constexpr double kEven = inverse_factorial(Term);
  constexpr double kOdd = inverse_factorial(Term + 1);
  const Real pair = fma(kOdd, r, kEven);
  if constexpr (Term == (kSingle ? 6 : 12)) {
    return pair;
  } else {
    return fma(exp_series<Term + 2>(r, square), square, pair);
  }
}

/// exp(x) = 2^n (1 + fraction).
struct SplitExp {
  Real rounded;  // n + kRounder
  Real fraction;
};

WEFT_FORMULA SplitExp split_exp(Real x) {
  const Real rounded = fma(x, std::numbers::log2e, kRounder);
  const Real n = rounded - kRounder;
  const Real r = fnma(n, kLn2Low, fnma(n, kLn2High, x));
  const Real square = r * r;
  return {rounded, fma(exp_series<2>(r, square), square, r)};
}

WEFT_FORMULA Real exp(Real x) {
  const auto [rounded, fraction] = split_exp(at_least(at_most(x, kSingle ? 89 : 710), kSingle ? -105 : -747));
  const Real n = rounded - kRounder;
  if constexpr (kHasScale) {
    return scale(fraction + 1, n);
  } else {
    // 2^n may be out of range although the result is not, so it is applied in two halves.
    const Real half = fma(n, 0.5, kRounder);
    return (fraction + 1) * power_of_two(half) * power_of_two(rounded - half + kRounder);
  }
}

/// exp(x) - 1, where 2^n is normal.
WEFT_FORMULA Real moderate_expm1(Real x) {
  const auto [rounded, fraction] = split_exp(x);
  const Real power = power_of_two(rounded);
  return fma(fraction, power, power - 1);
}

WEFT_FORMULA Real expm1(Real x) {
  return patch<&exp>(x > 40, copysign(moderate_expm1(at_least(at_most(x, 40), -40)), x), x);
}

/// From here on, tanh rounds to 1.
static constexpr T kSaturated = 20;

/// exp(2 |x|) - 1, as far as tanh needs it.
WEFT_FORMULA Real doubled_expm1(Real x) {
  const Real magnitude = at_most(abs(x), kSaturated);
  return moderate_expm1(magnitude + magnitude);
}

WEFT_FORMULA Real tanh(Real x) {
  const Real t = doubled_expm1(x);
  return flip_sign(t / (t + 2), x);
}

/// With e = exp(-|x|), it is e / (e + 1) or 1 / (e + 1). Every term is scaled up, so that 2^n is never subnormal.
WEFT_FORMULA Real sigmoid(Real x) {
  constexpr T kOne = 0x1p64;
  const auto [rounded, fraction] = split_exp(at_least(-abs(x), kSingle ? -105 : -747));
  const Real power = from_bits(shift_left<kMantissa>(bits_of(rounded)) + bits_of(kOne));
  const Real e = fma(fraction, power, power);
  return select(x < 0, e, kOne) / (e + kOne);
}

// The slopes of tanh and sigmoid come from 1 - value, which is cheap, wherever that loses at most six bits. Further out
// they take an exponential of x.

WEFT_FORMULA Real tanh_slope_in_tail(Real value, Real x) {
  const Real factor = abs(value) + 1;
  return factor * factor * exp(abs(x) * -2);
}
WEFT_FORMULA Real tanh_slope(Real value, Real x) {
  return patch<&tanh_slope_in_tail>(abs(value) > 0.985, fnma(value, value, 1), value, x);
}

WEFT_FORMULA Real sigmoid_slope_in_tail(Real value, Real x) { return value * value * exp(-x); }
WEFT_FORMULA Real sigmoid_slope(Real value, Real x) {
  return patch<&sigmoid_slope_in_tail>(value > 0.98, value * (1 - value), value, x);
}

/// The sum of 2 z^(k - Term) / (2k + 1) from k = Term on.
template <int Term>
WEFT_FORMULA Real log_series(Real z) {
  constexpr double kCoefficient = 2.0 / (2 * Term + 1);
  if constexpr (Term == (kSingle ? 4 : 10)) {
    return kCoefficient;
  } else {
    return fma(log_series<Term + 1>(z), z, kCoefficient);
  }
}

/// log(x) in the base where log(2) is `two_high + two_low` and log(e) is `factor`.
WEFT_FORMULA Real logarithm(Real x, Real two_high, Real two_low, Real factor) {
  // x = 2^n (1 + f), with 1 + f between the square roots of 1/2 and 2. `exponent` is n plus the bias of T.
  constexpr T kOffset = kRounder + (Limits::max_exponent - 1);
  const Mask is_tiny = x < Limits::min();
  const Bits bits = bits_of(select(is_tiny, x * 0x1p54, x));
  const Bits exponent = shift_right<kMantissa>(bits + (bits_of(1) - bits_of(std::numbers::sqrt2 / 2)));
  const Real f = from_bits(bits + bits_of(1) - shift_left<kMantissa>(exponent)) - 1;
  const Real n = from_bits(exponent + bits_of(kRounder)) - select(is_tiny, kOffset + 54, kOffset);

  // log(1 + f) = 2 atanh(s) = f - s (f - tail), with s = f / (2 + f).
  const Real s = f / (f + 2);
  const Real z = s * s;
  const Real correction = fma(s * factor, z * log_series<1>(z) - f, n * two_low);
  const Real result = fma(n, two_high, fma(f, factor, correction));

  const Real not_positive = select(x == 0, -Limits::infinity(), Limits::quiet_NaN());
  return select(x > 0, select(x == Limits::infinity(), x, result), not_positive);
}

WEFT_FORMULA Real log(Real x) { return logarithm(x, kLn2High, kLn2Low, 1); }
WEFT_FORMULA Real log2(Real x) { return logarithm(x, 1, 0, std::numbers::log2e); }
WEFT_FORMULA Real log10(Real x) {
  return logarithm(x, kSingle ? 0x1.344p-2 : 0x1.34413508p-2, kSingle ? 0x1.3509f79fef312p-18 : 0x1.f79fef311f12bp-34,
                   std::numbers::log10e);
}

/// The quotient undoes the rounding of 1 + x.
WEFT_FORMULA Real log1p(Real x) {
  const Real u = x + 1;
  return select(u == 1 || u == Limits::infinity(), x, log(u) * (x / (u - 1)));
}

WEFT_FORMULA Real softplus(Real x) { return at_least(x, 0) + log1p(exp(-abs(x))); }

WEFT_FORMULA Real logaddexp(Real a, Real b) {
  const Real gap = zero_if(a == b, abs(a - b));  // also between equal infinities
  return maximum(a, b) + log1p(exp(-gap));
}

WEFT_FORMULA Real xlogy(Real x, Real y) { return select(is_nan(y), y, zero_if(x == 0, x * log(y))); }

/// exp(x) / 2 for a large x, in two factors because exp(x) overflows first.
WEFT_FORMULA Real half_exp(Real x) {
  const Real root = exp(x * 0.5);
  return root * 0.5 * root;
}

WEFT_FORMULA Real sinh(Real x) {
  const Real magnitude = abs(x);
  const Real t = moderate_expm1(at_most(magnitude, 40));
  return copysign(patch<&half_exp>(magnitude > 40, (t + t / (t + 1)) * 0.5, magnitude), x);
}

WEFT_FORMULA Real cosh(Real x) {
  const Real magnitude = abs(x);
  const Real e = exp(magnitude);
  return patch<&half_exp>(magnitude > 40, (e + 1 / e) * 0.5, magnitude);
}

/// log(|x| + sqrt(1 + x^2)), which is log(2 |x|) long before the square overflows.
WEFT_FORMULA Real asinh(Real x) {
  const Real magnitude = abs(x);
  const Mask is_huge = magnitude > 0x1p60;
  const Real excess = x * x / (1 + sqrt(fma(x, x, 1)));
  return copysign(log1p(magnitude + zero_if(is_huge, excess)) + only_if(is_huge, std::numbers::ln2), x);
}
