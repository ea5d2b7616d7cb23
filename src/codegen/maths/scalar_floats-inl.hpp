// Functions on the float type T that need loops or the C library. See scalar.hpp for how this file is read.

// The quotient is rounded down, so the remainder has the sign of b.
WEFT_C(DEVICE T TYPED(remainder)(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : copysign(rest, b);
})

WEFT_C(DEVICE T TYPED(floor_divide)(T a, T b) {
  const T rest = fmod(a, b);
  const T ratio = a / b;
  const T whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
  return isfinite(ratio) && isfinite(b) ? copysign(whole, ratio) : ratio;
})

WEFT_C(DEVICE T TYPED(inverse_power)(T x, T s) { return s == 1 ? 1 / x : pow(x, -s); })

// Hurwitz's zeta function, the sum of (x + k)^-s from k = 0 on, for x >= 0. For s = 1, where that diverges, it is
// -digamma(x), which obeys the same recurrence. The first terms are added one by one, smallest first, and the rest by
// Euler and Maclaurin's formula, whose weights are B(2k) / (2k)! for the Bernoulli numbers B.
WEFT_C(DEVICE T TYPED(zeta)(T s, T x) {
  const T weights[8] = {(T)1 / 12,
                        (T)-1 / 720,
                        (T)1 / 30240,
                        (T)-1 / 1209600,
                        (T)1 / (T)47900160,
                        (T)-691 / (T)1307674368000,
                        (T)1 / (T)74724249600,
                        (T)-3617 / (T)10670622842880000};
  const T count = ceil(fmax(10 + 2 * s - x, (T)0));
  const T end = x + count;
  T total = 0;
  for (int k = 8; k > 0; --k) total = weights[k - 1] + total * (s + 2 * k - 1) * (s + 2 * k) / (end * end);
  total = ((T)1 / 2 + total * s / end) * TYPED(inverse_power)(end, s);
  for (T k = count - 1; k >= 0; --k) total += TYPED(inverse_power)(x + k, s);
  return total + (s == 1 ? -log(end) : pow(end, 1 - s) / (s - 1));
})

// For a negative x, the negative terms of the sum are a difference of two more such sums.
WEFT_C(DEVICE T TYPED(polygamma)(T x, T n) {
  const T s = n + 1;
  const T sign = fmod(s, (T)2) == 0 ? 1 : -1;
  T total = TYPED(zeta)(s, x < 0 ? x - floor(x) : x);
  if (x < 0) total += sign * (TYPED(zeta)(s, ceil(x) - x) - TYPED(zeta)(s, 1 - x));
  for (T factor = 2; factor < s; ++factor) total *= factor;
  return sign * total;
})
