// Formulas that choose among simple cases: rounding, extremes, and the products of the chain rule.

/// Adding `whole` and subtracting it again rounds, since from there on every number is an integer.
WEFT_FORMULA Real round(Real x) {
  const Real whole = 1 / Limits::epsilon();
  return select(abs(x) < whole, copysign(abs(x) + whole - whole, x), x);
}
WEFT_FORMULA Real floor(Real x) { return round(x) - only_if(round(x) > x, 1); }
WEFT_FORMULA Real ceil(Real x) { return -floor(-x); }
WEFT_FORMULA Real trunc(Real x) { return copysign(floor(abs(x)), x); }

// NaN wins in these three.
WEFT_FORMULA Real maximum(Real a, Real b) { return select(is_nan(a), a, greater(a, b)); }
WEFT_FORMULA Real minimum(Real a, Real b) { return select(is_nan(a), a, lesser(a, b)); }
WEFT_FORMULA Real relu(Real x) { return at_least(x, 0); }

WEFT_FORMULA Real confine(Real x, Real limit) {
  const Real size = at_most(abs(x), limit);
  return zero_if(size < Limits::min(), flip_sign(size, x));
}

WEFT_FORMULA Real mul_or_zero(Real a, Real b) { return zero_if(a == 0 || b == 0, a * b); }

/// A zero seed wins over anything. A zero slope wins over an infinite seed, but not over a NaN.
WEFT_FORMULA Real times_slope(Real seed, Real slope) {
  return zero_if(lesser(abs(slope), abs(seed)) == 0, seed * slope);
}
