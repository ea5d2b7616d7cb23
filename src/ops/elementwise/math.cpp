// A function is a primitive only if no formula in the others keeps its accuracy, its range and its derivatives.

#include "weft/ops/math.hpp"

#include <limits>
#include <numbers>

#include "ops/building.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft {

namespace detail {

namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// A divisor that makes the quotient 0, with all its derivatives, where `singular` holds.
Tensor infinite_where(const Tensor& singular, const Tensor& x) { return where(singular, kInfinity, x); }
Tensor infinite_at_zero(const Tensor& x) { return infinite_where(x == 0, x); }

Tensor at_origin(const Call& c) { return c.x == 0 && c.y == 0; }

/// x / (c.x^2 + c.y^2), where the squares may be out of range.
Tensor over_squared_radius(const Tensor& x, const Call& c) {
  const Tensor radius = infinite_at_zero(hypot(c.x, c.y));
  return mul_or_zero(x / radius, 1 / radius);
}

/// exp(a) / (exp(a) + exp(b)).
Tensor share_of_exponentials(const Tensor& a, const Tensor& b) {
  return sigmoid(where(a == b && isinf(a), -kInfinity, a - b));
}

// Products by i and -i that keep the signs of zeros, and so the side of a branch cut.
Tensor times_i(const Tensor& z) { return make_complex(-imag(z), real(z)); }
Tensor over_i(const Tensor& z) { return make_complex(imag(z), -real(z)); }

/// 1 / sqrt(1 + x^2), without the square. Subtracting -1 keeps an imaginary part of -0, which adding 1 would not.
Tensor asinh_slope(const Tensor& x) {
  if (!is_complex(x.dtype())) return 1 / hypot(x, 1);
  return rsqrt(times_i(x) - -1) * rsqrt(over_i(x) - -1);
}

Tensor sqrt_slope(const Call& c) { return 0.5 / (c.attributes.has<FlatAtZero>() ? infinite_at_zero(c.out) : c.out); }

Tensor sigmoid_slope(const Call& c) {
  return is_complex(c.x.dtype()) ? c.out * sigmoid(-c.x) : arithmetic(Op::sigmoid_slope, c.out, c.x);
}

Tensor tanh_slope(const Call& c) {
  return is_complex(c.x.dtype()) ? 4 * sigmoid(2 * c.x) * sigmoid(-2 * c.x) : arithmetic(Op::tanh_slope, c.out, c.x);
}

Tensor erf_slope(const Call& c) { return exp(-square(c.x)) * (2 * std::numbers::inv_sqrtpi); }

// clang-format off
constexpr std::array kMathRules{
    elementwise(Op::sqrt,      sqrt_slope),
    elementwise(Op::exp,       [](const Call& c) { return c.out; }),
    elementwise(Op::expm1,     [](const Call& c) { return exp(c.x); }),
    elementwise(Op::log,       [](const Call& c) { return 1 / c.x; }),
    elementwise(Op::log1p,     [](const Call& c) { return 1 / (1 + c.x); }),
    elementwise(Op::log2,      [](const Call& c) { return std::numbers::log2e / c.x; }),
    elementwise(Op::log10,     [](const Call& c) { return std::numbers::log10e / c.x; }),
    elementwise(Op::sigmoid,   sigmoid_slope),
    elementwise(Op::softplus,  [](const Call& c) { return sigmoid(c.x); }),
    elementwise(Op::sin,       [](const Call& c) { return cos(c.x); }),
    elementwise(Op::cos,       [](const Call& c) { return -sin(c.x); }),
    elementwise(Op::sinh,      [](const Call& c) { return cosh(c.x); }),
    elementwise(Op::cosh,      [](const Call& c) { return sinh(c.x); }),
    elementwise(Op::tanh,      tanh_slope),
    elementwise(Op::asinh,     [](const Call& c) { return asinh_slope(c.x); }),
    elementwise(Op::erf,       erf_slope),
    elementwise(Op::erfc,      [](const Call& c) { return -erf_slope(c); }),
    elementwise(Op::lgamma,    [](const Call& c) { return digamma(c.x); }),

    // These are functions of their first operand. The second only makes them accurate.
    elementwise(Op::sigmoid_slope, [](const Call& c) { return -tanh(c.y * 0.5); }),
    elementwise(Op::tanh_slope,    [](const Call& c) { return -2 * c.x; }),

    elementwise(Op::polygamma, [](const Call& c) { return floating(Op::polygamma, c.x, c.y + 1); },
                               [](const Call& c) { return zeros_like(c.out); }),
    elementwise(Op::hypot,     [](const Call& c) { return c.x / infinite_at_zero(c.out); },
                               [](const Call& c) { return c.y / infinite_at_zero(c.out); }),
    elementwise(Op::atan2,     [](const Call& c) { return over_squared_radius(c.y, c); },
                               [](const Call& c) { return over_squared_radius(-c.x, c); }),
    elementwise(Op::logaddexp, [](const Call& c) { return share_of_exponentials(c.x, c.y); },
                               [](const Call& c) { return share_of_exponentials(c.y, c.x); }),
    elementwise(Op::xlogy,     [](const Call& c) { return log(where(at_origin(c), 1, c.y)); },
                               [](const Call& c) { return c.x / infinite_where(at_origin(c), c.y); }),
};
// clang-format on

/// sqrt(1 - x^2). The factors are exact where it is small.
Tensor other_leg(const Tensor& x) { return sqrt((1 - x) * (1 + x)); }

/// A trigonometric function of a complex number is its hyperbolic twin, turned by a right angle.
Tensor turned(Tensor (*hyperbolic)(const Tensor&), const Tensor& z) { return over_i(hyperbolic(times_i(z))); }

/// Kahan's formula. The real part of pi / 2 - asin(z) would cancel near 1.
Tensor complex_acos(const Tensor& z) {
  return make_complex(atan2(real(sqrt(-(z - 1))), real(sqrt(z - -1))) * 2, -imag(asin(z)));
}

Tensor half_log_ratio(const Tensor& x) { return (log1p(x) - log1p(-x)) * 0.5; }

/// Far from 0 the two logarithms would cancel, so there it is atanh(1 / z) +- i pi / 2.
Tensor complex_atanh(const Tensor& z) {
  const Tensor is_far = abs(z) > 2;
  const Tensor inside = half_log_ratio(where(is_far, 1 / z, z));
  return where(is_far, inside + make_complex(0, copysign(std::numbers::pi / 2, imag(z))), inside);
}

}  // namespace

std::span<const Rule> math_rules() { return kMathRules; }

Tensor norm_root(const Tensor& x, double degree) {
  if (degree == 2) return apply(Op::sqrt, {x}, FlatAtZero());
  return apply(Op::pow, {x, full_like(x, 1 / degree)}, FlatAtZero());
}

}  // namespace detail

using detail::floating;
using detail::Op;
using detail::other_leg;
using detail::rounded_once;
using detail::turned;

Tensor sqrt(const Tensor& x) { return floating(Op::sqrt, x); }
Tensor rsqrt(const Tensor& x) {
  return rounded_once(x, [](const Tensor& y) { return 1 / sqrt(y); });
}
Tensor hypot(const Operand& a, const Operand& b) { return floating(Op::hypot, a, b); }

Tensor exp(const Tensor& x) { return floating(Op::exp, x); }
Tensor expm1(const Tensor& x) { return floating(Op::expm1, x); }
Tensor log(const Tensor& x) { return floating(Op::log, x); }
Tensor log1p(const Tensor& x) { return floating(Op::log1p, x); }
Tensor log2(const Tensor& x) { return floating(Op::log2, x); }
Tensor log10(const Tensor& x) { return floating(Op::log10, x); }
Tensor logaddexp(const Operand& a, const Operand& b) { return floating(Op::logaddexp, a, b); }
Tensor sigmoid(const Tensor& x) { return floating(Op::sigmoid, x); }
Tensor softplus(const Tensor& x) { return floating(Op::softplus, x); }
Tensor xlogy(const Operand& x, const Operand& y) { return floating(Op::xlogy, x, y); }
Tensor xlogx(const Tensor& x) { return xlogy(x, x); }

Tensor sin(const Tensor& x) { return floating(Op::sin, x); }
Tensor cos(const Tensor& x) { return floating(Op::cos, x); }
Tensor atan(const Tensor& x) { return is_complex(x.dtype()) ? turned(atanh, x) : atan2(x, 1); }
Tensor atan2(const Operand& y, const Operand& x) { return floating(Op::atan2, y, x); }

Tensor tan(const Tensor& x) {
  if (is_complex(x.dtype())) return turned(tanh, x);
  return rounded_once(x, [](const Tensor& y) { return sin(y) / cos(y); });
}

Tensor asin(const Tensor& x) {
  if (is_complex(x.dtype())) return turned(asinh, x);
  return rounded_once(x, [](const Tensor& y) { return atan2(y, other_leg(y)); });
}

Tensor acos(const Tensor& x) {
  if (is_complex(x.dtype())) return detail::complex_acos(x);
  return rounded_once(x, [](const Tensor& y) { return atan2(other_leg(y), y); });
}

Tensor sinh(const Tensor& x) { return floating(Op::sinh, x); }
Tensor cosh(const Tensor& x) { return floating(Op::cosh, x); }
Tensor tanh(const Tensor& x) { return floating(Op::tanh, x); }
Tensor asinh(const Tensor& x) { return floating(Op::asinh, x); }

Tensor acosh(const Tensor& x) {
  if (is_complex(x.dtype())) return detail::times_i(acos(x)) * copysign(1, imag(x));
  return rounded_once(x, [](const Tensor& y) { return asinh(sqrt((y - 1) * 0.5)) * 2; });
}

Tensor atanh(const Tensor& x) {
  return is_complex(x.dtype()) ? detail::complex_atanh(x) : rounded_once(x, detail::half_log_ratio);
}

Tensor erf(const Tensor& x) { return floating(Op::erf, x); }
Tensor erfc(const Tensor& x) { return floating(Op::erfc, x); }
Tensor lgamma(const Tensor& x) { return floating(Op::lgamma, x); }
Tensor digamma(const Tensor& x) { return floating(Op::polygamma, x, 0); }

}  // namespace weft
