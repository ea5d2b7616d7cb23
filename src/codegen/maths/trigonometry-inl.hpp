// The circular functions, and the length and angle of a point.

/// pi / 2, to three times the precision of T.
static constexpr std::array<T, 3> kQuarterTurn{kSingle ? 0x1.921fb6p+0 : 0x1.921fb54442d18p+0,
                                               kSingle ? -0x1.777a5cp-25 : 0x1.1a62633145c07p-54,
                                               kSingle ? -0x1.ee59dap-50 : -0x1.f1976b7ed8fbcp-110};
/// Up to here, that is precise enough for the numbers closest to a multiple of pi / 2.
static constexpr T kLargestAngle = kSingle ? 0x1p17 : 0x1p40;

/// The sum of (-z)^k / (Power + 2k)! from k = 0 on.
template <int Power>
WEFT_FORMULA Real sine_series(Real z) {
  constexpr double kCoefficient = inverse_factorial(Power);
  if constexpr (Power >= (kSingle ? 9 : 16)) {
    return kCoefficient;
  } else {
    return fnma(sine_series<Power + 2>(z), z, kCoefficient);
  }
}

/// sin(x + quarters pi / 2), for x from 0 to kLargestAngle.
WEFT_FORMULA Real shifted_sine(Real x, Bits quarters) {
  const Real rounded = fma(x, 2 * std::numbers::inv_pi, kRounder);
  const Real n = rounded - kRounder;
  const Real r = fnma(n, kQuarterTurn[2], fnma(n, kQuarterTurn[1], fnma(n, kQuarterTurn[0], x)));
  const Real z = r * r;
  const Real sine = fnma(sine_series<3>(z), z * r, r);
  const Real cosine = fnma(sine_series<2>(z), z, 1);

  // The quadrant's low bit chooses the function, and the next one the sign.
  const Bits quadrant = bits_of(rounded) + quarters;
  return flip_sign(select((quadrant & 1) == 1, cosine, sine), from_bits(shift_left<8 * sizeof(T) - 2>(quadrant)));
}

// Larger angles go to the C library. Without a fused multiply-add the reduction is not exact, so then all of them do.

WEFT_FORMULA Real library_sin(Real x) { return library<Op::sin>(x); }
WEFT_FORMULA Real sin(Real x) {
  if (!kHasFma) return library_sin(x);
  return patch<&library_sin>(abs(x) > kLargestAngle, flip_sign(shifted_sine(abs(x), 0), x), x);
}

WEFT_FORMULA Real library_cos(Real x) { return library<Op::cos>(x); }
WEFT_FORMULA Real cos(Real x) {
  if (!kHasFma) return library_cos(x);
  return patch<&library_cos>(abs(x) > kLargestAngle, shifted_sine(abs(x), 1), x);
}

WEFT_FORMULA Real atan2(Real y, Real x) {
  const Real across = abs(x);
  const Real up = abs(y);
  const Mask is_steep = up > across;
  const Real ratio = select(is_steep, across, up) / select(is_steep, up, across);
  const Real t = select(up == across, zero_if(up == 0, 1), ratio);
  const Real z = t * t;
  const Real octant = fma(polynomial(Polynomials<T>::kAtan, z), z * t, t);

  // The angle is `octant` forwards or backwards from 0, 1 or 2 quarter turns.
  const Mask is_left = flip_sign(1, x) < 0;
  const Real quarters = select(is_steep, 1, only_if(is_left, 2));
  const Real rest = select(is_steep != is_left, -octant, octant);
  return copysign(fma(quarters, kQuarterTurn[0], fma(quarters, kQuarterTurn[1], rest)), y);
}

WEFT_FORMULA Real hypot(Real x, Real y) {
  // A power of two brings the squares into range.
  constexpr T kLarge = kSingle ? 0x1p50 : 0x1p400;
  constexpr T kFactor = kSingle ? 0x1p100 : 0x1p700;
  const Real larger = greater(abs(x), abs(y));
  const Mask is_large = larger > kLarge;
  const Mask is_small = larger < 1 / kLarge;
  const Real factor = select(is_large, 1 / kFactor, select(is_small, kFactor, 1));
  const Real a = x * factor;
  const Real b = y * factor;
  const Real length = sqrt(fma(a, a, b * b)) * select(is_large, kFactor, select(is_small, 1 / kFactor, 1));
  return select(abs(x) == Limits::infinity() || abs(y) == Limits::infinity(), Limits::infinity(), length);
}
