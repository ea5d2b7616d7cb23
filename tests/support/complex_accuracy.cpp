#include "support/complex_accuracy.hpp"

#include <iomanip>
#include <sstream>

#include "weft/ops/elementwise.hpp"
#include "weft/ops/repeat.hpp"

namespace weft::test {
namespace {

using ExactComplex = ComplexCase::Exact;

ComplexCase on_complex(const char* name, Tensor (*function)(const Tensor&), ExactComplex (*exact)(const ExactComplex&),
                       double most_ulps) {
  return {name, [=](const Tensor& z, const Tensor&) { return function(z); },
          [=](ExactComplex z, ExactComplex) { return exact(z); }, most_ulps};
}

// Near 0 the obvious formulas for these two would cancel even in long double.
ExactComplex exact_expm1(const ExactComplex& z) {
  return std::abs(z.real()) < 1 ? 2.0L * std::exp(z / 2.0L) * std::sinh(z / 2.0L) : std::exp(z) - 1.0L;
}
ExactComplex exact_log1p(const ExactComplex& z) {
  return std::abs(z) < 0.5L ? 2.0L * std::atanh(z / (2.0L + z)) : std::log(z + 1.0L);
}
ExactComplex exact_sign(const ExactComplex& z) { return z == 0.0L ? z : z / std::abs(z); }

bool is_finite(const ExactComplex& z) { return std::isfinite(z.real()) && std::isfinite(z.imag()); }

}  // namespace

std::ostream& operator<<(std::ostream& out, const ComplexCase& math) { return out << math.name; }

const std::vector<ComplexCase>& complex_cases() {
  static const std::vector<ComplexCase> cases{
      {"divide", divide, std::divides(), 4},      on_complex("sign", sign, exact_sign, 3),
      on_complex("sqrt", sqrt, std::sqrt, 3),     on_complex("exp", exp, std::exp, 6),
      on_complex("expm1", expm1, exact_expm1, 8), on_complex("log", log, std::log, 5),
      on_complex("log1p", log1p, exact_log1p, 6), on_complex("sin", sin, std::sin, 6),
      on_complex("cos", cos, std::cos, 6),        on_complex("tan", tan, std::tan, 10),
      on_complex("asin", asin, std::asin, 8),     on_complex("acos", acos, std::acos, 8),
      on_complex("atan", atan, std::atan, 8),     on_complex("sinh", sinh, std::sinh, 6),
      on_complex("cosh", cosh, std::cosh, 6),     on_complex("tanh", tanh, std::tanh, 10),
      on_complex("asinh", asinh, std::asinh, 8),  on_complex("acosh", acosh, std::acosh, 8),
      on_complex("atanh", atanh, std::atanh, 8),
  };
  return cases;
}

ErrorMeter::Worst measure(const ComplexCase& math, DType dtype, std::int64_t each) {
  const FloatInfo info = finfo(dtype);
  const Arguments parts = whole_range(info.dtype, each);
  const Tensor first = make_complex(parts.x, parts.y);
  const Tensor second = roll(first, 7, 0);
  const auto z = first.to_vector<std::complex<double>>();
  const auto w = second.to_vector<std::complex<double>>();
  const auto actual = math.function(first, second).to_vector<std::complex<double>>();
  ErrorMeter::Worst worst;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const ExactComplex exact = math.exact(z[i], w[i]);
    if (!is_finite(z[i]) || !is_finite(w[i]) || !is_finite(exact)) continue;
    if (std::max(std::abs(exact.real()), std::abs(exact.imag())) > info.max * (1 - 8 * info.eps)) continue;
    const int exponent = std::ilogb(std::max<long double>(std::abs(exact), info.smallest_normal));
    const long double distance = is_finite(actual[i]) ? std::abs(ExactComplex(actual[i]) - exact) : INFINITY;
    const auto error = static_cast<double>(std::ldexp(distance, info.digits - 1 - exponent));
    if (error <= worst.ulps) continue;
    std::ostringstream where;
    where << std::setprecision(17) << dtype << " " << math << " of " << z[i] << " (and " << w[i] << ") is " << actual[i]
          << ", not " << exact;
    worst = {error, where.str()};
  }
  return worst;
}

}  // namespace weft::test
