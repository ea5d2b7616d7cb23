#pragma once

// The error of the complex functions, against the C++ library in long double.

#include "support/accuracy.hpp"

namespace weft::test {

/// A function of one argument ignores `w`.
struct ComplexCase {
  using Exact = std::complex<long double>;

  std::string name;
  std::function<Tensor(const Tensor& z, const Tensor& w)> function;
  std::function<Exact(Exact z, Exact w)> exact;
  /// What the tests allow.
  double most_ulps;
};

std::ostream& operator<<(std::ostream& out, const ComplexCase& math);

const std::vector<ComplexCase>& complex_cases();

/// The largest distance from the exact result, in units of the last place of its magnitude. The arguments are finite:
/// every pair of special values, which has both sides of each branch cut, and `each` from each of several
/// distributions. Results that are out of range do not count.
ErrorMeter::Worst measure(const ComplexCase& math, DType dtype, std::int64_t each);

}  // namespace weft::test
