#include <cmath>
#include <numbers>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// The derivative of an element-wise function, or the gradient of any function's sum.
Function derivative(const Function& f, int order = 1) {
  if (order == 0) return f;
  return grad([lower = derivative(f, order - 1)](const Tensor& x) { return sum(lower(x)); });
}

/// The derivative of an element-wise function, in forward mode.
Function tangent(const Function& f) {
  return [f](const Tensor& x) { return jvp(f, x, ones_like(x)).second; };
}

Tensor repeat_rows(const std::vector<double>& row, std::int64_t rows) {
  return dense_copy(broadcast_to(tensor(row), {rows, row.size()}));
}

/// Checks that `f` maps the row `input` to the row `expected`: eager and compiled, in both float types, under every
/// instruction set, alone and repeated often enough to meet each vector lane and a tail.
void expect_maps(const Function& f, const std::vector<double>& input, const std::vector<double>& expected) {
  SCOPED_TRACE("on " + testing::PrintToString(input));
  for_each_instruction_set([&] {
    for (const DType dtype : kFloatTypes) {
      const double tolerance = dtype == DType::f32 ? 1e-6 : 2e-15;
      for (const std::int64_t rows : {1, 37}) {
        const Tensor x = repeat_rows(input, rows).to(dtype);
        const std::vector<double> all = repeat_rows(expected, rows).to_vector<double>();
        EXPECT_TRUE(holds(f(x), all, tolerance)) << "eager";
        EXPECT_TRUE(holds(jit(f)(x), all, tolerance)) << "compiled";
      }
    }
  });
}

TEST(SpecialPoints, PowersHaveTheirTaylorCoefficientsAtZero) {
  const Function f = [](const Tensor& x) { return sum(pow(x, tensor<double>({1, 2, 3, 4}).to(x.dtype())), -1); };
  int order = 1;
  for (const double expected : {1, 2, 6, 24, 0}) expect_maps(derivative(f, order++), {0}, {expected});
}

TEST(SpecialPoints, APowerOfZeroHasNoSlopeInItsExponent) {
  expect_maps(derivative([](const Tensor& k) { return pow(0, k); }), {1, 2.5}, {0, 0});
  expect_maps(derivative([](const Tensor& x) { return pow(x, 0); }), {0, -2, 3}, {0, 0, 0});
}

TEST(SpecialPoints, TiedExtremesShareTheGradient) {
  expect_maps(derivative([](const Tensor& x) { return max(x, -1); }), {0.6, 0.6, 0.3}, {0.5, 0.5, 0});
  expect_maps(derivative([](const Tensor& x) { return min(x, -1); }), {0.3, 0.6, 0.3}, {0.5, 0, 0.5});
  expect_maps(derivative([](const Tensor& x) { return max(x, -1); }), {-kInfinity, -kInfinity}, {0.5, 0.5});
}

TEST(SpecialPoints, MaximumPlusMinimumHasSlopeOneAtATie) {
  expect_maps(derivative([](const Tensor& x) { return maximum(x, 0) + minimum(x, 0); }), {-1, 0, 1}, {1, 1, 1});
  expect_maps(derivative([](const Tensor& x) { return maximum(x, 0); }), {-1, 0, 1}, {0, 0.5, 1});
}

TEST(SpecialPoints, KinksHaveSlopeZero) {
  expect_maps(derivative(relu), {-1, 0, 1}, {0, 0, 1});
  expect_maps(derivative(abs), {-1, 0, 1}, {-1, 0, 1});
  expect_maps(derivative(sign), {-1, 0, 1}, {0, 0, 0});
}

TEST(SpecialPoints, ABranchNotTakenPoisonsNoDerivative) {
  expect_maps(derivative([](const Tensor& x) { return where(x == 0, 0, x * sqrt(x)); }), {0, 4}, {0, 3});
  const Function guarded_log = [](const Tensor& x) { return where(x > 0, log(x), x); };
  expect_maps(derivative(guarded_log), {-1, 0, 2}, {1, 1, 0.5});
  expect_maps(derivative(guarded_log, 2), {-1, 0, 2}, {0, 0, -0.25});
  expect_maps(derivative([](const Tensor& x) { return where(x > 0, sqrt(x), 0); }, 2), {-1, 0, 1}, {0, 0, -0.25});
  expect_maps(derivative([](const Tensor& x) { return where(x == 0, 1, 1 / x); }), {0, 2}, {0, -0.25});
}

TEST(SpecialPoints, TheSquareOfASquareRootHasSlopeOneAtZero) {
  expect_maps(derivative([](const Tensor& x) { return square(sqrt(x)); }), {0, 4}, {1, 1});
}

TEST(SpecialPoints, AZeroCotangentKeepsItsOwnDerivative) {
  const Function f = [](const Tensor& x) { return square(sin(x)); };
  for (const Function& slope : {derivative(f), tangent(f)}) {
    expect_maps(derivative(slope), {0}, {2});
    expect_maps(tangent(slope), {0}, {2});
  }
  expect_maps(derivative([](const Tensor& x) { return sin(x) * sin(x); }, 2), {0}, {2});
}

TEST(SpecialPoints, SmoothActivationsHaveTrueDerivativesAtZeroAndInTheTails) {
  struct Case {
    const char* name;
    Tensor (*function)(const Tensor&);
    std::array<double, 3> at_zero;  // orders 1 to 3
    double far_slope;
  };
  const double density = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
  for (const auto& [name, function, at_zero, far_slope] : {
           Case{"sigmoid", sigmoid, {0.25, 0, -0.125}, 0},
           Case{"tanh", tanh, {1, 0, -2}, 0},
           Case{"erf", erf, {2 * std::numbers::inv_sqrtpi, 0, -4 * std::numbers::inv_sqrtpi}, 0},
           Case{"softplus", softplus, {0.5, 0.25, 0}, 1},
           Case{"silu", silu, {0.5, 0.5, 0}, 1},
           Case{"gelu", gelu, {0.5, 2 * density, 0}, 1},
           Case{"gelu_tanh", gelu_tanh, {0.5, 2 * density, 0}, 1},
       }) {
    for (int order = 1; order <= 3; ++order) {
      SCOPED_TRACE(testing::Message() << name << " at order " << order);
      const double far = order == 1 ? far_slope : 0;
      expect_maps(derivative(function, order), {-1e30, -1000, -50, 0, 50, 1000, 1e30},
                  {0, 0, 0, at_zero.at(order - 1), far, far, far});
    }
  }
}

/// `op` of the two columns of its argument.
Function of_columns(Tensor (*op)(const Operand&, const Operand&)) {
  return [op](const Tensor& x) { return op(slice(x, 1, 0, 1), slice(x, 1, 1, 2)); };
}

/// One row of the Hessian of a function of columns.
Function hessian_row(const Function& f, std::int64_t row) {
  return derivative([=](const Tensor& x) { return slice(derivative(f)(x), 1, row, row + 1); });
}

TEST(SpecialPoints, SmoothFunctionsHaveTheirTaylorCoefficientsAtZero) {
  using Case = std::pair<Tensor (*)(const Tensor&), std::array<double, 3>>;
  for (const auto& [function, derivatives] :
       {Case{tan, {1, 0, 2}}, Case{asin, {1, 0, 1}}, Case{acos, {-1, 0, -1}}, Case{atan, {1, 0, -2}},
        Case{sinh, {1, 0, 1}}, Case{cosh, {0, 1, 0}}, Case{asinh, {1, 0, -1}}, Case{atanh, {1, 0, 2}}}) {
    for (int order = 1; order <= 3; ++order) expect_maps(derivative(function, order), {0}, {derivatives.at(order - 1)});
  }
}

TEST(SpecialPoints, DerivativesVanishInTheTailsWithoutOverflow) {
  for (Tensor (*function)(const Tensor&) : {+[](const Tensor& x) { return acosh(abs(x)); }, atan, asinh, erfc}) {
    for (int order = 1; order <= 3; ++order) expect_maps(derivative(function, order), {-1e30, 1e30}, {0, 0});
  }
}

TEST(SpecialPoints, XlogxIsZeroAtZeroAtEveryOrder) {
  constexpr double kLn2 = std::numbers::ln2;
  expect_maps(xlogx, {0, kNaN, 2, -1}, {0, kNaN, 2 * kLn2, kNaN});
  expect_maps(derivative(xlogx), {0, 2}, {0, 1 + kLn2});
  expect_maps(tangent(xlogx), {0, 2}, {0, 1 + kLn2});
  expect_maps(derivative(xlogx, 2), {0, 2}, {0, 0.5});
  expect_maps(derivative(xlogx, 3), {0, 2}, {0, -0.25});
  EXPECT_TRUE(holds(value_and_grad(xlogx)(scalar(0.0)).first, {0}));
}

TEST(SpecialPoints, XlogyHidesOnlyTheLogarithmOfANumber) {
  const Function f = of_columns(xlogy);
  for (const double y : {0, 1}) expect_maps(f, {0, y}, {0});
  for (const double x : {0.0, 1.0, kNaN}) expect_maps(f, {x, kNaN}, {kNaN});
  expect_maps(f, {kNaN, 1}, {kNaN});
  expect_maps(f, {2, 3}, {2 * std::log(3.0)});
}

TEST(SpecialPoints, XlogyHasTrueDerivativesAtZeroAndNoneAtTheOrigin) {
  const Function f = of_columns(xlogy);
  expect_maps(derivative(f), {2, 3}, {std::log(3.0), 2.0 / 3});
  expect_maps(tangent([](const Tensor& x) { return xlogy(x, 3); }), {2}, {std::log(3.0)});
  expect_maps(tangent([](const Tensor& y) { return xlogy(2, y); }), {3}, {2.0 / 3});
  expect_maps(derivative(f), {0, 2}, {std::numbers::ln2, 0});
  expect_maps(hessian_row(f, 0), {0, 2}, {0, 0.5});
  expect_maps(hessian_row(f, 1), {0, 2}, {0.5, 0});
  for (int order = 1; order <= 3; ++order) expect_maps(derivative(f, order), {0, 0}, {0, 0});
}

TEST(SpecialPoints, LogaddexpIsSmoothAtATieAndFarFromIt) {
  const Function f = of_columns(logaddexp);
  expect_maps(derivative(f), {1000, 1000}, {0.5, 0.5});
  expect_maps(hessian_row(f, 0), {3, 3}, {0.25, -0.25});
  expect_maps(derivative(f), {-kInfinity, 3}, {0, 1});
  expect_maps(hessian_row(f, 1), {-kInfinity, 3}, {0, 0});
  expect_maps(derivative(f), {-kInfinity, -kInfinity}, {0, 0});
}

TEST(SpecialPoints, LengthAndAngleAreSmoothOnTheAxesAndFlatAtTheOrigin) {
  expect_maps(hessian_row(of_columns(hypot), 0), {0, 2}, {0.5, 0});
  expect_maps(derivative(of_columns(hypot)), {3e30, 4e30}, {0.6, 0.8});
  expect_maps(derivative(of_columns(atan2)), {2, 0}, {0, -0.5});
  expect_maps(hessian_row(of_columns(atan2), 0), {0, -2}, {0, -0.25});
  for (int order = 1; order <= 2; ++order) {
    expect_maps(derivative(of_columns(hypot), order), {0, 0}, {0, 0});
    expect_maps(derivative(of_columns(atan2), order), {0, 0}, {0, 0});
  }
}

TEST(SpecialPoints, LgammaHasDerivativesOfEveryOrder) {
  // At 1 they are -gamma, and then (-1)^n (n - 1)! zeta(n).
  constexpr double kPi2 = std::numbers::pi * std::numbers::pi;
  constexpr double kZeta3 = 1.2020569031595942854;
  int order = 1;
  for (const double expected : {-std::numbers::egamma, kPi2 / 6, -2 * kZeta3, kPi2 * kPi2 / 15}) {
    expect_maps(derivative(lgamma, order++), {1}, {expected});
  }
  expect_maps(derivative(lgamma, 2), {-0.5}, {kPi2 / 2 + 4});
  expect_maps(derivative(lgamma, 3), {-0.5}, {16 - 14 * kZeta3});
}

TEST(FloatDivision, RoundsDownAsInPython) {
  const std::vector<double> x{7, -7, 0.5, kInfinity, kNaN};
  expect_maps([](const Tensor& a) { return floor_divide(a, -2); }, x, {-4, 3, -1, -kInfinity, kNaN});
  expect_maps([](const Tensor& a) { return a % -2; }, x, {-1, -1, -1.5, kNaN, kNaN});
  expect_maps([](const Tensor& a) { return a % kInfinity; }, {7, -7}, {7, kInfinity});
  expect_maps([](const Tensor& a) { return floor_divide(a, 0); }, {7, -7, 0}, {kInfinity, -kInfinity, kNaN});
  // 0.1 is a little more than a tenth, although the quotient rounds to 10.
  expect_maps([](const Tensor& a) { return floor_divide(a, 0.1); }, {1}, {9});
}

TEST(SignBits, TellTheZerosApart) {
  expect_maps(signbit, {-0.0, 0, -kInfinity}, {1, 0, 1});
  expect_maps([](const Tensor& x) { return copysign(3, x); }, {-0.0, 0, -kInfinity}, {-3, 3, -3});
  EXPECT_EQ(nextafter(scalar(1.0F), 2).item<float>(), 1 + 0x1p-23F);
  EXPECT_EQ(nextafter(scalar(0.0), -1).item<double>(), -0x1p-1074);
}

TEST(SpecialPoints, EluIsSmoothAndDoesNotOverflow) {
  const nn::Activation f = elu;
  expect_maps(f, {-1000, 0, 1000}, {-1, 0, 1000});
  expect_maps(derivative(f), {-1000, 0, 1000}, {0, 1, 1});
  expect_maps(derivative(f, 2), {-1000, 1000}, {0, 0});
}

TEST(Masking, LogsumexpOfNothingButMinusInfinityHasNoGradient) {
  const Function f = [](const Tensor& x) { return logsumexp(x, -1); };
  expect_maps(f, {-kInfinity, -kInfinity}, {-kInfinity});
  expect_maps(derivative(f), {-kInfinity, -kInfinity}, {0, 0});
  expect_maps(derivative(f), {-kInfinity, 3}, {0, 1});
}

TEST(Masking, LogsumexpDoesNotOverflow) {
  const Function f = [](const Tensor& x) { return logsumexp(x, -1); };
  expect_maps(f, {1000, 1000}, {1000 + std::numbers::ln2});
  expect_maps(f, {-1000, -1000}, {-1000 + std::numbers::ln2});
  expect_maps(f, {kInfinity, 0}, {kInfinity});
  expect_maps(derivative(f), {1e6, 1e6}, {0.5, 0.5});
}

TEST(Masking, AFullyMaskedSoftmaxIsZeroWithNoGradient) {
  const Function f = [](const Tensor& x) { return softmax(x); };
  expect_maps(f, {-kInfinity, -kInfinity}, {0, 0});
  expect_maps(f, {1000, -kInfinity, 1000}, {0.5, 0, 0.5});
  expect_maps(derivative([](const Tensor& x) { return weighted_sum(softmax(x)); }), {-kInfinity, -kInfinity}, {0, 0});
  expect_maps([](const Tensor& x) { return log_softmax(x); }, {-kInfinity, -kInfinity}, {-kInfinity, -kInfinity});
}

TEST(Masking, LogSoftmaxKeepsItsPrecisionForLargeLogits) {
  expect_maps([](const Tensor& x) { return log_softmax(x); }, {1e6, 1e6}, {-std::numbers::ln2, -std::numbers::ln2});
}

TEST(Masking, AnImpossibleClassWithNoProbabilityCostsNothing) {
  const Function dense = [](const Tensor& x) {
    const Tensor target = broadcast_to(tensor<double>({1, 0}).to(x.dtype()), x.shape());
    return broadcast_to(nn::cross_entropy(x, target), {x.size(0)});
  };
  const Function labelled = [](const Tensor& x) {
    return broadcast_to(nn::cross_entropy(x, zeros({x.size(0)}, DType::i64)), {x.size(0)});
  };
  for (const Function& loss : {dense, labelled}) {
    expect_maps(loss, {0, -kInfinity}, {0});
    expect_maps(derivative(loss), {0, -kInfinity}, {0, 0});
    expect_maps(loss, {-kInfinity, 0}, {kInfinity});
  }
}

TEST(NotANumber, SurvivesMaximumMinimumAndRelu) {
  const std::vector<double> input{kNaN, 2, -2};
  expect_maps([](const Tensor& x) { return maximum(x, 1); }, input, {kNaN, 2, 1});
  expect_maps([](const Tensor& x) { return maximum(1, x); }, input, {kNaN, 2, 1});
  expect_maps([](const Tensor& x) { return minimum(x, 1); }, input, {kNaN, 1, -2});
  expect_maps([](const Tensor& x) { return minimum(1, x); }, input, {kNaN, 1, -2});
  expect_maps(relu, input, {kNaN, 2, 0});
  expect_maps(sign, input, {kNaN, 1, -1});
}

TEST(NotANumber, IsUnorderedAndUnequal) {
  const std::vector<double> input{kNaN, 1, kInfinity};
  expect_maps([](const Tensor& x) { return equal(x, x); }, input, {0, 1, 1});
  expect_maps([](const Tensor& x) { return not_equal(x, x); }, input, {1, 0, 0});
  expect_maps([](const Tensor& x) { return x <= 1; }, input, {0, 1, 0});
  expect_maps([](const Tensor& x) { return x >= 1; }, input, {0, 1, 1});
  expect_maps([](const Tensor& x) { return !(x < 1); }, input, {1, 1, 1});
  expect_maps(isnan, input, {1, 0, 0});
  expect_maps(isfinite, input, {0, 1, 0});
}

TEST(NotANumber, IsNotSimplifiedAway) {
  const std::vector<double> input{kNaN, kInfinity, 2};
  expect_maps([](const Tensor& x) { return x * 0; }, input, {kNaN, kNaN, 0});
  expect_maps([](const Tensor& x) { return subtract(x, x); }, input, {kNaN, kNaN, 0});
  expect_maps([](const Tensor& x) { return divide(x, x); }, {0, kInfinity, 2}, {kNaN, kNaN, 1});
  expect_maps([](const Tensor& x) { return matmul(x, zeros({3, 1}, x.dtype())); }, input, {kNaN});
}

TEST(NotANumber, IsStoppedByAZeroInMulOrZero) {
  expect_maps([](const Tensor& x) { return mul_or_zero(x, 0); }, {kNaN, kInfinity, 2}, {0, 0, 0});
  expect_maps([](const Tensor& x) { return mul_or_zero(x, kInfinity); }, {0, -1, kNaN}, {0, -kInfinity, kNaN});
  expect_maps([](const Tensor& x) { return mul_or_zero(1 / x, x); }, {0, kInfinity, 2}, {0, 0, 1});
}

TEST(NotANumber, IsTheFirstChoiceOfArgmaxAndArgmin) {
  expect_maps([](const Tensor& x) { return argmax(x, -1); }, {1, kInfinity, kNaN, kNaN}, {2});
  expect_maps([](const Tensor& x) { return argmin(x, -1); }, {1, kNaN, -kInfinity, kNaN}, {1});
  expect_maps([](const Tensor& x) { return argmax(x, -1); }, {1, 3, 3, 2}, {1});
  expect_maps([](const Tensor& x) { return argmax(x, -1); }, {-kInfinity, -kInfinity}, {0});
}

TEST(Pow, FollowsTheCLibraryAtItsSpecialCases) {
  const std::vector<double> values{-kInfinity, -2, -1, -0.5, -0.0, 0, 0.5, 1, 2, 3, kInfinity, kNaN};
  for (const double exponent : values) {
    SCOPED_TRACE(exponent);
    std::vector<double> expected;
    expected.reserve(values.size());
    for (const double base : values) expected.push_back(std::pow(base, exponent));
    expect_maps([=](const Tensor& x) { return pow(x, exponent); }, values, expected);
  }
}

TEST(Take, AddsTheGradientsOfARepeatedIndex) {
  const Tensor indices = tensor<std::int64_t>({0, 2, 0});
  expect_maps(derivative([&](const Tensor& x) { return take(x, indices, 1); }), {5, 6, 7, 8}, {2, 0, 1, 0});
}

}  // namespace
}  // namespace weft::test
