#include "backend/cpu/interpreter/gamma.hpp"

#include <cmath>

#include "core/bernoulli.hpp"

namespace weft::detail::cpu {

namespace {

double inverse_power(double x, double s) { return s == 1 ? 1 / x : std::pow(x, -s); }

/// Hurwitz's zeta function, the sum of (x + k)^-s from k = 0 on, for x >= 0. For s = 1, where that diverges, it is
/// -digamma(x), which obeys the same recurrence.
double zeta(double s, double x) {
  // The first terms are added one by one, smallest first, and the rest by Euler and Maclaurin's formula.
  const double count = std::ceil(std::fmax(10 + 2 * s - x, 0));
  const double far = x + count;
  double total = 0;
  for (int k = kBernoulliTerms.size(); k > 0; --k) {
    total = kBernoulliTerms[k - 1] + total * (s + 2 * k - 1) * (s + 2 * k) / (far * far);
  }
  total = (0.5 + total * s / far) * inverse_power(far, s);
  for (double k = count - 1; k >= 0; --k) total += inverse_power(x + k, s);
  return total + (s == 1 ? -std::log(far) : std::pow(far, 1 - s) / (s - 1));
}

}  // namespace

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

double polygamma(double x, double n) {
  const double s = n + 1;
  const double sign = std::fmod(s, 2) == 0 ? 1 : -1;
  // For a negative x, the negative terms of the sum are a difference of two more such sums.
  const double total =
      x < 0 ? zeta(s, x - std::floor(x)) + sign * (zeta(s, std::ceil(x) - x) - zeta(s, 1 - x)) : zeta(s, x);
  return sign * std::tgamma(s) * total;
}

}  // namespace weft::detail::cpu
