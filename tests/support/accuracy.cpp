#include "support/accuracy.hpp"

#include <bit>
#include <cmath>
#include <iomanip>
#include <numbers>
#include <random>
#include <sstream>

#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Exact = long double;

constexpr double kWrong = std::numeric_limits<double>::infinity();

MathCase unary(const char* name, Tensor (*function)(const Tensor&), Exact (*exact)(Exact), double most_ulps,
               double least_scale = 0) {
  return {name, [=](const Tensor& x, const Tensor&) { return function(x); }, [=](Exact x, Exact) { return exact(x); },
          most_ulps, least_scale};
}

Exact exact_logaddexp(Exact a, Exact b) {
  return std::fmax(a, b) + std::log1p(std::exp(a == b ? 0 : -std::abs(a - b)));
}

/// By recurrence up to where Stirling's series is exact.
Exact exact_digamma(Exact x) {
  Exact total = 0;
  for (; x < 200; ++x) total -= 1 / x;
  const Exact z = 1 / (x * x);
  return total + std::log(x) - 0.5L / x - z * (1 / 12.0L - z * (1 / 120.0L - z / 252));
}

template <class T>
Tensor special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{Limits::quiet_NaN()};
  // The logarithms are where exp overflows, turns subnormal, and reaches zero.
  for (const T edge :
       {T{0}, Limits::denorm_min(), Limits::min(), Limits::epsilon(), T{0.5}, T{1}, T{2}, Limits::max(),
        Limits::infinity(), std::log(Limits::max()), std::log(Limits::min()), std::log(Limits::denorm_min())}) {
    for (const T value : {std::nextafter(edge, T{0}), edge, std::nextafter(edge, Limits::infinity())}) {
      values.insert(values.end(), {value, -value});
    }
  }
  return tensor(values);
}

template <class T>
Tensor random_points(std::int64_t each, std::uint64_t seed) {
  using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
  std::mt19937_64 engine(seed);
  std::vector<T> values;
  for (std::int64_t i = 0; i < 3 * each; ++i) values.push_back(std::bit_cast<T>(static_cast<Bits>(engine())));
  for (std::int64_t i = 0; i < each; ++i) {
    const auto quarter_turns = static_cast<Exact>(engine() >> (20 + i % 43));
    values.push_back(static_cast<T>(quarter_turns * std::numbers::pi_v<Exact> / 2));
  }
  Tensors parts{tensor(values)};
  for (const double reach : {double{std::numeric_limits<T>::min()}, 0.01, 1.0, 4.0, 20.0, 110.0, 750.0, 1e5}) {
    parts.push_back(sample({each}, dtype_of<T>, engine(), {-reach, reach}));
  }
  return concat(parts);
}

template <class T>
double ulps(double actual, Exact exact, Exact least_scale) {
  using Limits = std::numeric_limits<T>;
  const auto rounded = static_cast<T>(exact);
  if (std::isnan(rounded) || std::isnan(actual)) return std::isnan(rounded) == std::isnan(actual) ? 0 : kWrong;
  const Exact scale = std::fmax(std::abs(exact), least_scale);
  if (least_scale == 0 && std::signbit(actual) != std::signbit(rounded)) return kWrong;
  if (std::isinf(rounded) || scale == 0) return actual == rounded ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(scale), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const MathCase& math) { return out << math.name; }

const std::vector<MathCase>& math_cases() {
  static const std::vector<MathCase> cases{
      unary("sqrt", sqrt, sqrtl, 0.501),
      unary(
          "rsqrt", rsqrt, [](Exact x) { return 1 / std::sqrt(x); }, 2),
      {"hypot", hypot, hypotl, 2},
      {"pow", pow, powl, 1},
      unary("exp", exp, expl, 2),
      unary("expm1", expm1, expm1l, 4),
      unary("log", log, logl, 2),
      unary("log1p", log1p, log1pl, 4),
      unary("log2", log2, log2l, 3),
      unary("log10", log10, log10l, 3),
      {"logaddexp", logaddexp, exact_logaddexp, 2, 1},
      unary(
          "sigmoid", sigmoid, [](Exact x) { return 1 / (1 + std::exp(-x)); }, 4),
      unary(
          "softplus", softplus, [](Exact x) { return exact_logaddexp(x, 0); }, 4),
      {"xlogy", xlogy, [](Exact x, Exact y) { return x == 0 && !std::isnan(y) ? 0 : x * std::log(y); }, 3},
      unary("sin", sin, sinl, 2),
      unary("cos", cos, cosl, 2),
      unary("tan", tan, tanl, 4),
      unary("asin", asin, asinl, 4),
      unary("acos", acos, acosl, 4),
      unary("atan", atan, atanl, 2),
      {"atan2", atan2, atan2l, 3},
      unary("sinh", sinh, sinhl, 4),
      unary("cosh", cosh, coshl, 4),
      unary("tanh", tanh, tanhl, 4),
      unary("asinh", asinh, asinhl, 4),
      unary("acosh", acosh, acoshl, 5),
      unary("atanh", atanh, atanhl, 4),
      unary("erf", erf, erfl, 2),
      unary("erfc", erfc, erfcl, 6),
      unary("lgamma", lgamma, lgammal, 6),
      unary(
          "digamma", [](const Tensor& x) { return digamma(abs(x)); },
          [](Exact x) { return exact_digamma(std::abs(x)); }, 6, 1),
      unary("floor", floor, floorl, 0),
      unary("ceil", ceil, ceill, 0),
      unary("round", round, rintl, 0),
      unary("trunc", trunc, truncl, 0),
  };
  return cases;
}

Tensor special_values(DType dtype) { return dtype == DType::f32 ? special_values<float>() : special_values<double>(); }

Arguments whole_range(DType dtype, std::int64_t each) {
  const Tensor special = special_values(dtype);
  const Tensor grid = broadcast_to(special, {special.size(), special.size()});
  const auto points = dtype == DType::f32 ? random_points<float> : random_points<double>;
  return {concat({reshape(grid, {-1}), points(each, 1)}), concat({reshape(transpose(grid), {-1}), points(each, 2)})};
}

ErrorMeter::ErrorMeter(const MathCase& math, const Arguments& arguments)
    : math_(math), arguments_(arguments), x_(arguments.x.to_vector<double>()), y_(arguments.y.to_vector<double>()) {
  std::ranges::transform(x_, y_, std::back_inserter(exact_), math.exact);
}

ErrorMeter::Worst ErrorMeter::eager() const { return measure(math_.function(arguments_.x, arguments_.y), false); }

ErrorMeter::Worst ErrorMeter::compiled() const {
  return measure(jit(math_.function)(arguments_.x, arguments_.y), true);
}

ErrorMeter::Worst ErrorMeter::measure(const Tensor& result, bool may_flush) const {
  const bool is_single = result.dtype() == DType::f32;
  const double tiny = is_single ? std::numeric_limits<float>::min() : std::numeric_limits<double>::min();
  const auto is_subnormal = [&](double x) { return x != 0 && std::abs(x) < tiny; };
  const std::vector<double> actual = result.to_vector<double>();
  Worst worst;
  for (std::size_t i = 0; i < actual.size(); ++i) {
    const bool flushed = actual[i] == 0 && std::abs(exact_[i]) < 2 * tiny;
    if (may_flush && (flushed || is_subnormal(x_[i]) || is_subnormal(y_[i]))) continue;
    const double error = (is_single ? ulps<float> : ulps<double>)(actual[i], exact_[i], math_.least_scale);
    if (error <= worst.ulps) continue;
    std::ostringstream where;
    where << std::setprecision(17) << result.dtype() << " " << math_ << " of " << x_[i] << " (and " << y_[i] << ") is "
          << actual[i] << ", not " << exact_[i];
    worst = {error, where.str()};
  }
  return worst;
}

}  // namespace weft::test
