// Three rational approximations, with the coefficients of Wichura's algorithm AS 241.

#include "ops/elementwise/normal_quantile.hpp"

#include "weft/ops/elementwise.hpp"

namespace weft::detail {

namespace {

/// Coefficients, from the highest power down.
struct Rational {
  std::array<double, 8> numerator;
  std::array<double, 8> denominator;
};

constexpr Rational kCentre{{2.5090809287301227e3, 3.3430575583588128e4, 6.7265770927008701e4, 4.5921953931549871e4,
                            1.3731693765509461e4, 1.9715909503065514e3, 1.3314166789178438e2, 3.3871328727963666},
                           {5.2264952788528546e3, 2.8729085735721943e4, 3.9307895800092711e4, 2.1213794301586596e4,
                            5.3941960214247511e3, 6.8718700749205791e2, 4.2313330701600911e1, 1}};
constexpr Rational kNearTail{{7.7454501427834141e-4, 2.2723844989269185e-2, 2.4178072517745061e-1, 1.2704582524523684,
                              3.6478483247632046, 5.7694972214606914, 4.6303378461565453, 1.4234371107496836},
                             {1.0507500716444168e-9, 5.4759380849953449e-4, 1.5198666563616457e-2,
                              1.4810397642748007e-1, 6.8976733498510000e-1, 1.6763848301838038, 2.0531916266377588, 1}};
constexpr Rational kFarTail{
    {2.0103343992922881e-7, 2.7115555687434876e-5, 1.2426609473880784e-3, 2.6532189526576123e-2, 2.9656057182850489e-1,
     1.7848265399172913, 5.4637849111641144, 6.6579046435011038},
    {2.0442631033899398e-15, 1.4215117583164459e-7, 1.8463183175100547e-5, 7.8686913114561326e-4, 1.4875361290850615e-2,
     1.3692988092273581e-1, 5.9983220655588794e-1, 1}};

Tensor evaluate(const Rational& function, const Tensor& x) {
  const auto polynomial = [&](std::span<const double> coefficients) {
    Tensor value = x * coefficients[0] + coefficients[1];
    for (const double coefficient : coefficients.subspan(2)) value = value * x + coefficient;
    return value;
  };
  return polynomial(function.numerator) / polynomial(function.denominator);
}

}  // namespace

Tensor normal_quantile(const Tensor& probability) {
  constexpr double kCentreWidth = 0.425;
  const Tensor centred = probability - 0.5;
  const Tensor depth = sqrt(-log(minimum(probability, 1 - probability)));
  const Tensor tail = where(depth <= 5, evaluate(kNearTail, depth - 1.6), evaluate(kFarTail, depth - 5));
  const Tensor centre = centred * evaluate(kCentre, kCentreWidth * kCentreWidth - square(centred));
  return where(abs(centred) <= kCentreWidth, centre, where(centred < 0, -tail, tail));
}

}  // namespace weft::detail
