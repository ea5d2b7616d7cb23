// Equations whose end points have closed forms, at rest and in motion. Each derivative of the solve is compared with
// that of the closed form.

#include <numbers>
#include "ode/systems.hpp"

namespace weft::test::ode_tests {
namespace {

using In = const Tensor&;

struct KnownEquation {
  std::string name;
  /// Of (t, y, parameter).
  std::function<Tensor(In, In, In)> slope;
  /// Of the parameter.
  Function start;
  double end;
  Function exact;
  std::vector<double> parameters;
};

std::ostream& operator<<(std::ostream& out, const KnownEquation& equation) { return out << equation.name; }

std::vector<KnownEquation> known_equations() {
  const Function one = [](In p) { return ones_like(p); };
  const Function itself = [](In p) { return p; };
  const double response = (0.01 * std::sin(50.0) - 5 * std::cos(50.0) + 5 * std::exp(-0.1)) / 25.0001;
  return {
      {"forced",
       [](In t, In y, In p) { return -0.01 * y + (p + p * p) * sin(5 * t); },
       one,
       10,
       [=](In p) { return std::exp(-0.1) + (p + p * p) * response; },
       {0, 1}},
      {"driven_growth",
       [](In t, In y, In p) { return p * sin(10 * t) * y; },
       one,
       20,
       [](In p) { return exp(p * (1 - std::cos(200.0)) / 10); },
       {0, 2}},
      {"stiff_rest", [](In, In y, In) { return -50 * (y - 1); }, itself, 10, [](In p) { return 1 + 0 * p; }, {1, 2}},
      {"logistic",
       [](In, In y, In) { return y * (1 - y); },
       itself,
       3,
       [](In p) { return p / (p + (1 - p) * std::exp(-3.0)); },
       {0, 1, 0.1}},
      {"switched_on",
       [](In t, In y, In p) { return where(t > 5, sin(p), 0) - y; },
       one,
       7,
       [](In p) { return std::exp(-7.0) + sin(p) * (1 - std::exp(-2.0)); },
       {0, 1}},
  };
}

class Sensitivities : public testing::TestWithParam<KnownEquation> {};

TEST_P(Sensitivities, MeetTheTolerancesInEachModeAndOrder) {
  const KnownEquation& equation = GetParam();
  const auto forward = [](const Function& f) -> Function {
    return [=](In p) { return jvp(f, p, ones_like(p)).second; };
  };
  const auto all_orders = [&](const Function& f) {
    return jit([=](In p) { return stack({f(p), forward(f)(p), grad(f)(p), forward(grad(f))(p), grad(grad(f))(p)}); });
  };
  for (const double tolerance : {1e-4, 1e-7, 1e-10}) {
    const auto solved = all_orders([&](In p) {
      const auto f = [&](In t, In y) { return equation.slope(t, y, p); };
      return ode::solve(f, equation.start(p), tensor({0.0, equation.end}), {tolerance, tolerance, 20'000})[-1];
    });
    for (const double p : equation.parameters) {
      // The tolerance holds for each step, and there are hundreds.
      EXPECT_TRUE(is_close(solved(scalar(p)), all_orders(equation.exact)(scalar(p)), 200 * tolerance))
          << p << ", " << tolerance;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Sensitivities, testing::ValuesIn(known_equations()), testing::PrintToStringParamName());

TEST(OdeForcing, APulseAroundAnOutputTimeCountsAlsoWhereItsHeightIsZero) {
  const auto end = [](In height) {
    const auto f = [&](In t, In y) { return -0.1 * y + where(t > 5 && t < 5.1, height, 0); };
    return ode::solve(f, scalar(1.0), tensor<double>({0, 5.05, 10}))[-1];
  };
  const double response = 10 * (std::exp(-0.49) - std::exp(-0.5));
  EXPECT_TRUE(holds(end(scalar(10.0)), {std::exp(-1.0) + 10 * response}, 1e-4));
  EXPECT_TRUE(holds(grad(end)(scalar(0.0)), {response}, 1e-4));
  EXPECT_TRUE(holds(jvp(end, scalar(0.0), scalar(1.0)).second, {response}, 1e-4));
}

TEST(OdeForcing, NoFrequencySlipsThroughTheGradientsErrorEstimate) {
  const Tensor w = linspace(1, 41, 1001, DType::f64);
  const Tensor exact = (0.01 * sin(10 * w) - w * cos(10 * w) + w * std::exp(-0.1)) / (w * w + 1e-4);
  for (const double rtol : {1e-2, 1e-4, 1e-6}) {
    const auto slope = [&](In rate) {
      const auto end = [&](In a) {
        const auto f = [&](In t, In y) { return -0.01 * y + a * sin(rate * t); };
        return ode::solve(f, scalar(1.0), tensor<double>({0, 10}), {rtol, rtol / 100})[-1];
      };
      return grad(end)(scalar(0.0));
    };
    EXPECT_LT(largest_error(jit(vmap(slope))(w), exact), 10 * rtol);
  }
}

TEST(OdeForcing, ADerivativeFarBelowAtolKeepsSomeDigits) {
  const auto end = [](In a) {
    const auto f = [&](In t, In y) { return -0.01 * y + a * 1e-12 * sin(5 * t); };
    return ode::solve(f, scalar(1.0), tensor<double>({0, 10}))[-1];
  };
  EXPECT_TRUE(holds(grad(end)(scalar(0.0)) / -1.2130624e-14, {1}, 1e-2));
  EXPECT_TRUE(holds(jvp(end, scalar(0.0), scalar(1.0)).second / -1.2130624e-14, {1}, 1e-2));
}

TEST(OdeForcing, OppositePulsesDoNotHideEachOther) {
  const auto end = [](In a) {
    const auto f = [&](In t, In y) {
      return -0.01 * y + where(abs(t - 37) < 0.1, a, 0) - where(abs(t - 47) < 0.05, a, 0);
    };
    return ode::solve(f, scalar(1.0), tensor<double>({0, 37, 47, 100}))[-1];
  };
  EXPECT_TRUE(holds(grad(end)(scalar(0.0)), {0.2 * std::exp(-0.63) - 0.1 * std::exp(-0.53)}, 1e-4));
}

TEST(OdeForcing, APulseMayFollowAClockInTheState) {
  const auto f = [](In, In y) { return stack({ones_like(y[0]), exp(-square((y[0] - 37) / 0.1))}); };
  const Tensor path = ode::solve(f, zeros({2}, DType::f64), tensor<double>({0, 37, 100}));
  EXPECT_TRUE(holds(path[-1], {100, 0.1 / std::numbers::inv_sqrtpi}, 1e-4));
}

TEST(OdeDerivatives, InACaptureSurviveAnInfiniteSlopeAtTheStart) {
  const auto level = [](In inflow) {
    return ode::solve([&](In, In y) { return inflow - sqrt(y); }, scalar(0.0), tensor<double>({0, 1}))[-1];
  };
  EXPECT_TRUE(is_close(grad(level)(scalar(1.0)), jvp(level, scalar(1.0), scalar(1.0)).second, 1e-4));
}

TEST(OdeForcing, AJumpIsCrossedInFloat32) {
  const auto f = [](In t, In y) { return (t > 5).to(DType::f32) - y; };
  EXPECT_TRUE(holds(ode::solve(f, scalar(0.F), tensor<float>({0, 10}))[-1], {1 - std::exp(-5.0)}, 1e-4));
}

TEST(OdeForcing, TimeKeepsItsPrecisionFarFromZero) {
  const auto ramp = [](In t, In) { return t - 1.7e9; };
  EXPECT_TRUE(holds(ode::solve(ramp, scalar(0.F), tensor<double>({1.7e9, 1.7e9 + 10}))[-1], {50}, 1e-5));
}

TEST(OdeDerivatives, ThatNeedTooManyStepsAreAnError) {
  const auto end = [](In y0) {
    return ode::solve([](In, In y) { return -1e7 * (y - 1); }, y0, tensor<double>({0, 10}), {.max_steps = 200})[-1];
  };
  EXPECT_ERROR(jvp(end, scalar(1.0), scalar(1.0)), "derivative", "max_steps");
  EXPECT_ERROR(grad(end)(scalar(1.0)), "gradient", "max_steps");
}

}  // namespace
}  // namespace weft::test::ode_tests
