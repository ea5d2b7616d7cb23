// The error function, and its complement down to the smallest subnormal.

/// erfc(|x|).
WEFT_FORMULA Real erfc_of_size(Real x) {
  if (!kHasFma) return library<Op::erfc>(abs(x));
  const Real magnitude = at_most(abs(x), 28);
  const Real inverse = 1 / (magnitude + 2);
  // (x - 2) / (x + 2), in the form that hides the rounding of `inverse` near 0, where the polynomial is steep.
  const Real t = fms(magnitude + magnitude, inverse, 1);
  const Real scaled = polynomial(Polynomials<T>::kErfc, t) * inverse;
  // The exponential magnifies the rounding error of x^2, so that is undone to first order.
  const Real square = magnitude * magnitude;
  const Real lost = fms(magnitude, magnitude, square);
  return exp(-square) * fnma(scaled, lost, scaled);
}

WEFT_FORMULA Real erfc(Real x) {
  const Real beyond = erfc_of_size(x);
  return select(x < 0, 2 - beyond, beyond);
}

WEFT_FORMULA Real erf_in_tail(Real x) { return copysign(1 - erfc_of_size(x), x); }

WEFT_FORMULA Real erf(Real x) {
  const Real excess = polynomial(Polynomials<T>::kErf, x * x);
  // Unless it is fused, the excess of a tiny x is subnormal on its own, and may be flushed.
  return patch<&erf_in_tail>(abs(x) > 1, kHasFma ? fma(excess, x, x) : (excess + 1) * x, x);
}
