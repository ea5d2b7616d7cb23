// Each formula has an error of a few epsilons of the result's magnitude, and overflows only where its result does. The
// sign of a zero chooses the side of a branch cut. Both sides of a `where` are computed, so either may hold NaN.

#include "compiler/passes/complex_math.hpp"

#include <limits>
#include <numbers>

#include "core/fail.hpp"

namespace weft::detail::formula {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// Near the end of float32's range. Scaling by a power of two is exact, so float64 loses nothing by sharing it.
constexpr double kHuge = 0x1p100;

Complex choose(Term condition, Complex a, Complex b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

/// `where` for two numbers, with the dtype of `like`.
Term either(Term condition, double a, double b, Term like) {
  return Term::apply(Op::where, {condition, a, b}, like.dtype());
}

Complex scaled(Complex z, Term factor) { return {z.re * factor, z.im * factor}; }
Complex times_i(Complex z) { return {-z.im, z.re}; }
Complex over_i(Complex z) { return {z.im, -z.re}; }
Term larger_part(Complex z) { return maximum(abs(z.re), abs(z.im)); }

Complex product(Op multiply, Complex z, Complex w) {
  const auto times = [&](Term a, Term b) { return Term::apply(multiply, {a, b}); };
  return {times(z.re, w.re) - times(z.im, w.im), times(z.re, w.im) + times(z.im, w.re)};
}

/// Smith's method, which never squares the divisor. Scaling first keeps its sums from overflowing or being subnormal.
Complex quotient(Complex z, Complex w) {
  const Term size = maximum(larger_part(z), larger_part(w));
  const Term scale = where(size > kHuge, 0.5, either(size < 0x1p10, 0x1p60, 1, size));
  const Term is_steep = abs(w.re) < abs(w.im);
  const auto [a, b] = scaled(choose(is_steep, over_i(z), z), scale);
  const auto [c, d] = scaled(choose(is_steep, over_i(w), w), scale);
  const Term ratio = where(d == 0, 0, d / c);
  const Term divisor = c + d * ratio;
  return {(a + mul_or_zero(b, ratio)) / divisor, (b - mul_or_zero(a, ratio)) / divisor};
}

/// The larger part is t = sqrt((|x| + |z|) / 2), in which nothing cancels, and the other is |y| / 2t.
Complex square_root(Complex z) {
  const auto [x, y] = z;
  const Term is_large = larger_part(z) > 1;
  const Complex inside = scaled(z, either(is_large, 0x1p-2, 0x1p60, x));
  const Term t = sqrt((abs(inside.re) + hypot(inside.re, inside.im)) * 0.5) * either(is_large, 2, 0x1p-30, x);
  const Term other = where(t == 0, 0, abs(y) / (t * 2));
  const Complex finite = choose(x < 0, {other, copysign(t, y)}, {t, copysign(other, y)});
  return choose(abs(y) == kInfinity, {kInfinity, y}, finite);
}

/// A real number as two factors, so that it may be out of range while its product with a sine is not.
struct Growth {
  Term first;
  Term second;

  /// A factor of 0 wins over infinity and NaN, and keeps its sign.
  Term times(Term wave) const {
    return where(first == 0 || wave == 0, copysign(0, first) * copysign(1, wave), first * wave * second);
  }
};

/// `value`, which is `scale` exp(x) to the last digit wherever x is large.
Growth growth(Term value, Term x, Term scale) {
  const Term is_large = x > 64;
  const Term root = exp(x * 0.5);
  return {where(is_large, root * scale, value), where(is_large, root, 1)};
}

Complex exponential(Complex z) {
  const Growth size = growth(exp(z.re), z.re, 1);
  return {size.times(cos(z.im)), size.times(sin(z.im))};
}

/// exp(x) cos y - 1 = expm1(x) cos y - 2 sin^2(y / 2), whose terms are small where z is.
Complex exponential_minus_one(Complex z) {
  const Complex whole = exponential(z);
  const Term half_sine = sin(z.im * 0.5);
  return {where(abs(z.re) > 1, whole.re - 1, expm1(z.re) * cos(z.im) - half_sine * half_sine * 2), whole.im};
}

Growth hyperbolic_sine(Term x) { return growth(sinh(x), abs(x), copysign(0.5, x)); }
Growth hyperbolic_cosine(Term x) { return growth(cosh(x), abs(x), 0.5); }

Complex hyperbolic_sine(Complex z) {
  return {hyperbolic_sine(z.re).times(cos(z.im)), hyperbolic_cosine(z.re).times(sin(z.im))};
}

Complex hyperbolic_cosine(Complex z) {
  return {hyperbolic_cosine(z.re).times(cos(z.im)), hyperbolic_sine(z.re).times(sin(z.im))};
}

/// (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), which has no difference to cancel near a pole.
Complex hyperbolic_tangent(Complex z) {
  const auto [x, y] = z;
  const Term wave = sin(y) * cos(y);
  const Term divisor = sinh(x) * sinh(x) + cos(y) * cos(y);
  const Complex far{copysign(1, x), Growth{exp(abs(x) * -2), 4}.times(wave)};
  return choose(abs(x) > 20, far, {sinh(x) * cosh(x) / divisor, where(y == 0, y, wave / divisor)});
}

/// log |z|. Near the unit circle it comes from |z|^2 - 1, since |z| itself would have rounded the answer away.
Term log_magnitude(Complex z) {
  const Term large = larger_part(z);
  const Term small = minimum(abs(z.re), abs(z.im));
  const Term power = where(large > kHuge, -2, either(large < 1 / kHuge, 60, 0, large));
  const Complex inside = scaled(z, where(large > kHuge, 0x1p-2, either(large < 1 / kHuge, 0x1p60, 1, large)));
  return where(large > 0.5 && large < 2, log1p((large - 1) * (large + 1) + small * small) * 0.5,
               log(hypot(inside.re, inside.im)) - power * std::numbers::ln2);
}

Complex logarithm(Complex z) { return {log_magnitude(z), atan2(z.im, z.re)}; }

Complex logarithm_of_one_plus(Complex z) {
  const auto [x, y] = z;
  const Complex whole = logarithm({x + 1, y});
  return {where(larger_part(z) < 0.5, log1p(x * (x + 2) + y * y) * 0.5, whole.re), whole.im};
}

/// Kahan's formula, from the roots of 1 + iz and 1 - iz. Far from 0 it is log 2z. The function is odd in each part.
Complex inverse_hyperbolic_sine(Complex z) {
  const Term x = abs(z.re);
  const Term y = abs(z.im);
  const Complex a = square_root({1 - y, x});
  const Complex b = square_root({1 + y, x});
  const Complex close{asinh(a.re * b.im + a.im * b.re), atan2(y, a.re * b.re + a.im * b.im)};
  const Complex distant = logarithm({x, y});
  const Complex size = choose(x > 0x1p30 || y > 0x1p30, {distant.re + std::numbers::ln2, distant.im}, close);
  return {copysign(size.re, z.re), copysign(size.im, z.im)};
}

/// Whichever of 1 / (1 + exp(-z)) and exp(z) / (1 + exp(z)) cannot overflow.
Complex logistic(Complex z) {
  const Term is_left = z.re < 0;
  const Complex small = exponential(choose(is_left, z, {-z.re, -z.im}));
  return quotient(choose(is_left, small, {1, 0}), {small.re + 1, small.im});
}

}  // namespace

Complex complex_function(Op op, Complex z) {
  switch (op) {
    case Op::conj: return {z.re, -z.im};
    case Op::negative:
    case Op::round: return {Term::apply(op, {z.re}), Term::apply(op, {z.im})};
    case Op::sqrt: return square_root(z);
    case Op::exp: return exponential(z);
    case Op::expm1: return exponential_minus_one(z);
    case Op::log: return logarithm(z);
    case Op::log1p: return logarithm_of_one_plus(z);
    case Op::log2: return scaled(logarithm(z), std::numbers::log2e);
    case Op::log10: return scaled(logarithm(z), std::numbers::log10e);
    case Op::sin: return over_i(hyperbolic_sine(times_i(z)));
    case Op::cos: return hyperbolic_cosine(times_i(z));
    case Op::sinh: return hyperbolic_sine(z);
    case Op::cosh: return hyperbolic_cosine(z);
    case Op::tanh: return hyperbolic_tangent(z);
    case Op::asinh: return inverse_hyperbolic_sine(z);
    case Op::sigmoid: return logistic(z);
    default: fail("{}: there is no formula for a complex number.", name_of(op));
  }
}

Complex complex_function(Op op, Complex z, Complex w) {
  switch (op) {
    case Op::add: return {z.re + w.re, z.im + w.im};
    case Op::subtract: return {z.re - w.re, z.im - w.im};
    case Op::multiply:
    case Op::times_slope:
    case Op::mul_or_zero: return product(op, z, w);
    case Op::divide: return quotient(z, w);
    case Op::pow: return exponential(product(Op::mul_or_zero, w, logarithm(z)));
    default: fail("{}: there is no formula for two complex numbers.", name_of(op));
  }
}

}  // namespace weft::detail::formula
