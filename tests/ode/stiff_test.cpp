#include "ode/stiff_systems.hpp"
#include "ode/systems.hpp"
#include "support/allocations.hpp"

namespace weft::test::ode_tests {
namespace {

ode::SolveOptions stiff(double rtol = 1e-9, const std::optional<Tensor>& mass = {}) {
  return {.rtol = rtol, .atol = rtol * 1e-4, .method = ode::Method::stiff, .mass = mass};
}

/// The error of each state, over the largest size that the state has.
double error_by_state(const Tensor& found, const Tensor& exact) {
  const Tensor sizes = max(reshape(abs(moveaxis(exact, 1, 0)), {exact.size(1), -1}), 1);
  return max(abs(moveaxis(found - exact, 1, -1)) / sizes).item<double>();
}

template <class System>
void expect_as_radau(double rtol, double allowed) {
  const Tree scipy = io::load("tests/fixtures/stiff.npz")[System::kName];
  const auto path = [&](const Tensor& p) {
    const auto f = [&](const Tensor& /*t*/, const Tensor& y) {
      const auto slopes = System::slope(y, p);
      return stack({slopes.begin(), slopes.end()});
    };
    return ode::solve(f, scipy.at("path")[0], scipy.at("times"), stiff(rtol));
  };
  const Tensor p = ones({System::kFactors}, DType::f64);
  EXPECT_LT(error_by_state(path(p), scipy.at("path")), 1e-6);
  EXPECT_LT(error_by_state(jit(jacobian(path, {.mode = Mode::forward}))(p), scipy.at("jacobian")), allowed);
  const Tensor slopes = jit(grad([&](const Tensor& at) { return sum(path(at)(Slice{}, 0)); }))(p);
  EXPECT_TRUE(is_close(slopes, sum(scipy.at("jacobian")(Slice{}, 0), 0), allowed));
}

TEST(Stiff, RobertsonMatchesRadau) { expect_as_radau<Robertson>(1e-8, 1e-7); }
TEST(Stiff, HiresMatchesRadau) { expect_as_radau<Hires>(1e-8, 1e-7); }
// Its sensitivity is a million times larger in each jump than after it, so an error made there counts that much more.
TEST(Stiff, VanDerPolMatchesRadau) { expect_as_radau<VanDerPol>(1e-7, 3e-6); }

TEST(Stiff, KeepsTheSecondDerivativeThroughAJump) {
  const auto last = [](const Tensor& p) {
    const auto f = [&](const Tensor& /*t*/, const Tensor& y) {
      const auto slopes = VanDerPol::slope(y, p);
      return stack({slopes.begin(), slopes.end()});
    };
    return ode::solve(f, tensor({2.0, 0.0}), tensor({0.0, 120.0}), stiff(1e-6))[1][0];
  };
  const auto slope = jacobian(last, {.mode = Mode::forward});
  const Tensor p = tensor({0.1});
  const auto compiled = jit(slope);
  EXPECT_TRUE(is_close(jit(jacobian(slope, {.mode = Mode::forward}))(p)[0],
                       (compiled(p + 1e-4) - compiled(p - 1e-4)) / 2e-4, 1e-3));
}

TEST(Stiff, HasTheOrderFiveAndSoHasItsInterpolant) {
  for (const Tensor& times : {tensor<double>({0, 2}), linspace(0, 2, 301, DType::f64)}) {
    const auto error = [&](int steps) {
      const ode::SolveOptions fixed{
          .rtol = 1, .first_step_size = 2. / steps, .max_step_size = 2. / steps, .method = ode::Method::stiff};
      return largest_error(ode::solve(riccati, scalar(1.0), times, fixed), riccati_solution(times));
    };
    EXPECT_GT(std::log2(error(32) / error(64)), 4.6);
  }
}

TEST(Stiff, InterpolatesAStiffComponentWithinTheTolerance) {
  const auto f = [](const Tensor& t, const Tensor& y) { return -1e7 * (y - sin(t)) + cos(t); };
  const Tensor times = linspace(0, 20, 101, DType::f64);
  EXPECT_LT(largest_error(ode::solve(f, scalar(0.0), times, stiff(1e-6)), sin(times)), 1e-5);
  EXPECT_ERROR(ode::solve(f, scalar(0.0), times), "ode::Method::stiff");
}

TEST(Stiff, ResolvesAnOscillationThatOnlyTheGradientHas) {
  const auto f = [](const Tensor& /*t*/, const Tensor& y) { return stack({1000 * y[1], -1000 * y[0], -square(y[2])}); };
  const auto position = [&](const Tensor& y0) {
    return ode::solve(f, y0, tensor<double>({0, 0.7, 1}), {.method = ode::Method::stiff})(1, 0);
  };
  EXPECT_TRUE(holds(jit(grad(position))(tensor<double>({0, 0, 1})), {std::cos(700.0), std::sin(700.0), 0}, 1e-4));
}

TEST(Stiff, LeavesAStartWhereTheJacobianIsInfinite) {
  const auto f = [](const Tensor& t, const Tensor& y) { return stack({1 - sqrt(y[0]), sqrt(t)}); };
  const Tensor y0 = zeros({2}, DType::f64), times = tensor<double>({0, 1, 2});
  EXPECT_TRUE(is_close(ode::solve(f, y0, times, stiff()), ode::solve(f, y0, times, kTight), 1e-7));
}

TEST(Stiff, HasSecondDerivativesInABatchAndNeedsNoAllocation) {
  const auto end = [](const Tensor& rate) {
    const auto f = [&](const Tensor& /*t*/, const Tensor& y) { return stack({-rate * y[0], 1e6 * (y[0] - y[1])}); };
    return ode::solve(f, tensor<double>({1, 1}), tensor<double>({0, 2}), stiff())(1, 1);
  };
  const auto exact = [](const Tensor& rate) { return 1e6 / (1e6 - rate) * exp(-2 * rate); };
  const Tensor rates = tensor<double>({0, 0.5, 3});
  EXPECT_TRUE(is_close(jit(vmap(end))(rates), exact(rates), 1e-8));
  EXPECT_TRUE(is_close(jit(vmap(grad(grad(end))))(rates), vmap(grad(grad(exact)))(rates), 1e-6));

  Executable slope = compile(grad(end), placeholder({}, DType::f64));
  std::array<double, 1> rate{0.5}, found{};
  EXPECT_EQ(count_allocations([&] { EXPECT_TRUE(slope.run({rate}, {found}).ok()); }), 0);
  EXPECT_NEAR(found[0], grad(exact)(scalar(0.5)).item<double>(), 1e-7);
}

TEST(Stiff, SolvesASystemOfIndexOneFromAStartThatIsNotConsistent) {
  const Tensor times = tensor<double>({0, 0.3, 2});
  const Tensor mixing = tensor<double>({1, 2, 3, -1}, {2, 2});
  const auto exact = [&](const Tensor& p) {
    const Tensor x = 1 / (1 + p * times);
    return stack({x, p * x * x}, 1);
  };
  for (const bool is_mixed : {false, true}) {
    const auto path = [&](const Tensor& p) {
      const auto f = [&](const Tensor& /*t*/, const Tensor& y) {
        const Tensor sides = stack({-y[1], y[1] - p * y[0] * y[0]});
        return is_mixed ? matmul(mixing, sides) : sides;
      };
      const Tensor diagonal = tensor<double>({1, 0});
      return ode::solve(f, tensor<double>({1, 0}), times, stiff(1e-9, is_mixed ? mixing * diagonal : diagonal));
    };
    const Tensor p = scalar(1.5);
    EXPECT_TRUE(is_close(path(p), exact(p), 1e-7));
    for (const Mode mode : {Mode::forward, Mode::reverse})
      EXPECT_TRUE(is_close(jit(jacobian(path, {.mode = mode}))(p), jacobian(exact)(p), 1e-6));
  }
}

TEST(Stiff, SolvesTheHeatEquationWithASparseJacobian) {
  constexpr int kCells = 2000;
  const Tensor wave = sin(2 * M_PI / kCells * arange(kCells, DType::f64));
  const double decay_rate = 4.0 * kCells * kCells * std::pow(std::sin(M_PI / kCells), 2);
  const auto amplitude = [&](const Tensor& k) {
    const auto f = [&](const Tensor& /*t*/, const Tensor& u) {
      return k * kCells * kCells * (roll(u, 1, 0) - 2 * u + roll(u, -1, 0));
    };
    return 2 * mean(ode::solve(f, wave, tensor<double>({0, 0.02}), {.method = ode::Method::stiff})[1] * wave);
  };
  const auto [value, slope] = jit(value_and_grad(amplitude))(scalar(1.0));
  EXPECT_TRUE(holds(value, {std::exp(-0.02 * decay_rate)}, 1e-6));
  EXPECT_TRUE(holds(slope, {-0.02 * decay_rate * std::exp(-0.02 * decay_rate)}, 1e-5));
}

TEST(Stiff, NamesWhatIsWrongWithAMass) {
  const Tensor y0 = ones({2}, DType::f64), times = tensor<double>({0, 1});
  EXPECT_ERROR(ode::solve(decay, y0, times, {.mass = y0}), "mass", "ode::Method::stiff");
  EXPECT_ERROR(ode::solve(decay, y0, times, stiff(1e-6, ones({3}))), "[2, 2]", "[3]");
  EXPECT_ERROR(ode::solve(decay, y0, times, stiff(1e-6, y0 * NAN)), "mass holds a NaN");
  const Tensor units = tensor<double>({10, 1e-16});
  const auto scaled = [&](const Tensor& /*t*/, const Tensor& y) { return -units * y; };
  EXPECT_TRUE(is_close(ode::solve(scaled, y0, times, stiff(1e-9, diag(units)))[1], exp(-y0), 1e-8));
  const auto impossible = [](const Tensor& /*t*/, const Tensor& y) { return 1 + y * y; };
  EXPECT_ERROR(ode::solve(impossible, y0, times, stiff(1e-6, tensor<double>({1, 0}))), "constraints", "residual");
}

}  // namespace
}  // namespace weft::test::ode_tests
