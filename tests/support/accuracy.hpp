#pragma once

// The error of the maths functions, against the C library in long double.

#include <iosfwd>
#include <string>

#include "support/samples.hpp"

namespace weft::test {

/// A function of one argument ignores `y`.
struct MathCase {
  std::string name;
  std::function<Tensor(const Tensor& x, const Tensor& y)> function;
  std::function<long double(long double x, long double y)> exact;
  /// What the tests allow.
  double most_ulps;
  /// Where terms cancel, the unit is the last place of this number if the result is smaller.
  double least_scale = 0;
};

std::ostream& operator<<(std::ostream& out, const MathCase& math);

const std::vector<MathCase>& math_cases();

struct Arguments {
  Tensor x;
  Tensor y;
};

/// NaN, and both signs of 0, infinity and the numbers where functions overflow or underflow, with their neighbours.
Tensor special_values(DType dtype);

/// Every pair of special values, then `each` points from each of several distributions: all exponents alike, and
/// densely where functions bend.
Arguments whole_range(DType dtype, std::int64_t each);

/// Finds the largest error of one function on fixed arguments.
class ErrorMeter {
 public:
  struct Worst {
    /// In units of the last place. A wrong NaN, infinity or sign of zero is infinitely wrong.
    double ulps = 0;
    std::string where{};
  };

  ErrorMeter(const MathCase& math, const Arguments& arguments);

  Worst eager() const;
  /// Compiled code may read a subnormal as zero and gives zero for one, so it is excused there.
  Worst compiled() const;

 private:
  Worst measure(const Tensor& result, bool may_flush) const;

  const MathCase& math_;
  Arguments arguments_;
  std::vector<double> x_;
  std::vector<double> y_;
  std::vector<long double> exact_;
};

}  // namespace weft::test
