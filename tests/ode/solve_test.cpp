#include "ode/systems.hpp"
#include "support/allocations.hpp"

namespace weft::test::ode_tests {
namespace {

TEST(Ode, MatchesAClosedFormWhereTimesRiseFallOrRepeat) {
  for_each_method([](const auto& solve) {
    for (const Tensor& times : {tensor<double>({0, 0.5, 1, 3}), tensor<double>({2, 1, -1}), tensor<double>({1}),
                                tensor<double>({0, 0, 1, 1, 2, 2}), tensor<double>({1, 1, 0}), full({3}, 2.0),
                                tensor<std::int64_t>({0, 1, 2}), tensor<float>({0, 0.1F, 1})}) {
      const Tensor exact = riccati_solution(times.to(DType::f64));
      const Tensor path = solve(riccati, exact[0], times);
      EXPECT_TRUE(is_close(path, exact, 1e-9)) << times;
      EXPECT_TRUE(is_equal(path[0], exact[0]));
    }
  });
}

TEST(Ode, MatchesSciPyAndItsSensitivities) {
  const Tree scipy = io::load("tests/fixtures/ode.npz");
  for_each_method([&](const auto& solve) {
    const auto path = [&](const Tensor& p) {
      const auto van_der_pol = [&](const Tensor& t, const Tensor& y) {
        return stack({y[1], p[0] * (1 - square(y[0])) * y[1] - y[0] + sin(2 * t)});
      };
      return solve(van_der_pol, slice(p, 0, 1, 3), scipy.at("times"));
    };
    EXPECT_TRUE(is_close(path(scipy.at("parameters")), scipy.at("path"), 1e-8));
    for (const Mode mode : {Mode::forward, Mode::reverse}) {
      EXPECT_TRUE(is_close(jit(jacobian(path, {.mode = mode}))(scipy.at("parameters")), scipy.at("jacobian"), 1e-7));
    }
  });
}

TEST(Ode, ConvergesAtTheOrderOfItsMethod) {
  const auto order = [](const auto& error) { return std::log2(error(64) / error(128)); };
  const Tensor ends = tensor<double>({0, 2}), dense = linspace(0, 2, 301, DType::f64);
  EXPECT_NEAR(order([&](int steps) {
                return largest_error(ode::rk4(riccati, scalar(1.0), ends, {.substeps = steps}), riccati_solution(ends));
              }),
              4, 0.2);
  for (const Tensor& times : {ends, dense}) {
    EXPECT_GT(order([&](int steps) {
                const ode::SolveOptions fixed{.rtol = 1, .first_step_size = 2. / steps, .max_step_size = 2. / steps};
                return largest_error(ode::solve(riccati, scalar(1.0), times, fixed), riccati_solution(times));
              }),
              4.8);
  }
}

TEST(Ode, HasAnErrorNearItsTolerance) {
  const Tensor times = linspace(0, 10, 200, DType::f64);
  for (const double tolerance : {1e-4, 1e-7, 1e-10}) {
    const Tensor path = ode::solve(riccati, scalar(1.0), times, {.rtol = tolerance, .atol = tolerance});
    const auto error = mean(abs(path - riccati_solution(times))).item<double>();
    EXPECT_LT(error, 10 * tolerance);
    EXPECT_GT(error, tolerance / 10);
  }
}

TEST(Ode, CallsFSixTimesAStepAndOnceAnOutputIfItReadsTheTime) {
  int calls = 0;
  bool has_time = false;
  const auto f = [&](const Tensor& t, const Tensor& y) { return counted(-y * y + (has_time ? t * 0 : y * 0), calls); };
  const auto calls_for = [&](std::int64_t outputs, const ode::SolveOptions& options) {
    calls = 0;
    const auto solve = [&](const Tensor& times) { return ode::solve(f, scalar(1.0), times, options); };
    jit(solve)(linspace(0, 4, outputs, DType::f64));
    return calls;
  };
  EXPECT_EQ(calls_for(1000, {}), calls_for(2, {}));
  EXPECT_EQ(calls_for(1000, {.rtol = 1, .first_step_size = 0.25, .max_step_size = 0.25}), 1 + 6 * 16);
  has_time = true;
  EXPECT_NEAR(calls_for(1000, {}), calls_for(2, {}) + 998, 3 * 6);
  calls = 0;
  ode::rk4(f, scalar(1.0), tensor<double>({0, 1, 2}), {.substeps = 5});
  EXPECT_EQ(calls, 4 * 10);
}

TEST(Ode, KeepsFloat32AlsoWithFinerTimesOrTolerances) {
  for (const DType clock : {DType::f32, DType::f64}) {
    const Tensor times = linspace(0, 5, 11, clock);
    const Tensor exact = riccati_solution(times).to(DType::f32);
    EXPECT_TRUE(is_close(ode::solve(riccati, scalar(1.0F), times), exact, 1e-5));
    EXPECT_TRUE(is_close(ode::solve(riccati, scalar(1.0F), times, {.rtol = 1e-14, .atol = 0}), exact, 1e-5));
    EXPECT_TRUE(is_close(ode::rk4(riccati, scalar(1.0F), times, {.substeps = 10}), exact, 1e-5));
  }
  const Tensor late = tensor<double>({1e9, 1e9 + 1});
  EXPECT_TRUE(holds(ode::solve(decay, scalar(1.0F), late), {1, std::exp(-1)}, 1e-5));
}

TEST(Ode, IntegratesComplexStates) {
  const Tensor times = tensor<double>({0, 1, 2});
  const std::complex<double> rate(-0.1, 1);
  for_each_method([&](const auto& solve) {
    const auto path = [&](const Tensor& z0) {
      return solve([&](const Tensor&, const Tensor& z) { return rate * z; }, z0, times);
    };
    EXPECT_TRUE(is_close(path(scalar(rate)), rate * exp(rate * times), 1e-9));
    EXPECT_NO_THROW(check_grads(path, scalar(rate), {.order = 1}));
  });
}

struct Spring {
  Tensor position, velocity, stiffness, turns;
  int label = 0;
  WEFT_FIELDS(position, velocity, stiffness, turns, label)
  WEFT_TRAINABLE(position, velocity, turns)
};

TEST(Ode, MovesTheParametersOfATreeAndCarriesTheRest) {
  const auto f = [](const Tensor&, const Spring& y) {
    return Spring{y.velocity.to(DType::f64), (-y.stiffness * y.turns * y.position).to(DType::f32), {}, y.turns + 1};
  };
  const Spring start{ones({2}, DType::f64), zeros({2}), scalar(2.0), scalar(2), 7};
  const Tensor times = tensor<double>({0, 0.5, 1});
  for_each_method([&](const auto& solve) {
    const Spring path = solve(f, start, times);
    EXPECT_TRUE(is_close(path.position, stack({cos(2 * times), cos(2 * times)}, 1), 1e-5));
    EXPECT_TRUE(is_close(transpose(path.velocity)[0], (-2 * sin(2 * times)).to(DType::f32), 1e-5));
    EXPECT_TRUE(holds(path.stiffness, {2, 2, 2}));
    EXPECT_TRUE(is_equal(path.turns, tensor<int>({2, 2, 2})));
    EXPECT_EQ(path.label, 7);
  });
}

TEST(Ode, KeepsTiesAndMatchesSlopesByName) {
  const Tensor shared = tied(scalar(1.0));
  const Tensor rate = tied(scalar(3.0));
  const auto f = [&](const Tensor&, const Tree& y) {
    const Tensor slope = tied(y.at("a") * rate / -3);
    return Tree{{"d", rate}, {"c", rate}, {"b", slope}, {"a", slope}, {"empty", y.at("empty")}};
  };
  const Tensor other = tied(scalar(0.0));
  const Tree start{{"a", shared}, {"b", shared}, {"c", other}, {"d", other}, {"empty", zeros({0}, DType::f64)}};
  const Tree path = ode::solve(f, start, tensor<double>({0, 1}), kTight);
  EXPECT_TRUE(are_tied(path.at("a"), path.at("b")));
  EXPECT_TRUE(holds(path.at("a"), {1, std::exp(-1)}, 1e-9));
  EXPECT_TRUE(holds(path.at("d"), {0, 3}, 1e-9));
  EXPECT_EQ(path.at("empty").shape(), (Shape{2, 0}));
}

TEST(Ode, StartsFromRestAndNeverLooksBeyondTheLastTime) {
  const Tensor times = tensor<double>({-0.7, 0.1});
  const auto f = [](const Tensor& t, const Tensor&) { return 2.5 * pow(0.1 - t, 1.5); };
  for_each_method([&](const auto& solve) {
    EXPECT_TRUE(holds(solve(f, scalar(0.0), times), {0, std::pow(0.8, 2.5)}, 1e-7));
    EXPECT_TRUE(holds(solve(decay, scalar(0.0), times), {0, 0}));
  });
  EXPECT_TRUE(holds(ode::solve(f, scalar(0.0), times, {.atol = 0}), {0, std::pow(0.8, 2.5)}, 1e-5));
  EXPECT_TRUE(holds(ode::solve(decay, scalar(0.0), times, {.atol = 0}), {0, 0}));
}

TEST(Ode, GivesEachExampleOfABatchItsOwnSteps) {
  const auto path = [](const Tensor& rate, const Tensor& times) {
    const auto f = [&](const Tensor& t, const Tensor& y) { return rate * cos(rate * t) * y; };
    return ode::solve(f, scalar(1.0), times, {.rtol = 1e-3});
  };
  const auto both = [&](const Tensor& rate, const Tensor& times) {
    return concat(
        {path(rate, times), grad([&](const Tensor& r) { return sum(path(r[0], times)); })(rate + zeros({1}))});
  };
  const Tensor rates = tensor<double>({0.01, 30, 2, 1});
  const Tensor times = tensor<double>({0, 1, 2, 0, 0.1, 3, 0, -1, -2, 5, 5, 5}, {4, 3});
  const Tensor batch = jit(vmap(both))(rates, times);
  const Tensor slopes = grad([&](const Tensor& r) { return sum(vmap(path)(r, times)); })(rates);
  const auto alone = jit(both);
  for (int example = 0; example < 4; ++example) {
    EXPECT_TRUE(is_close(batch[example], alone(rates[example], times[example]), 1e-10));
    EXPECT_TRUE(is_close(slopes[example], batch[example][3], 1e-10));
  }
}

TEST(Ode, RunsAndFailsInAnExecutableWithoutAllocating) {
  // y' = w y^2 from 1 is at 1 / (1 - w t).
  const auto end_and_slope = [](const Tensor& weight, const Tensor& times) {
    const auto end = [&](const Tensor& w) {
      return ode::solve([&](const Tensor&, const Tensor& y) { return w * y * y; }, scalar(1.0), times, kTight)[1];
    };
    return value_and_grad(end)(weight);
  };
  Executable solver = compile(end_and_slope, scalar(1.0), placeholder({2}, DType::f64));
  const std::array<double, 4> times{0, 0.5, 0, -1}, past_the_pole{0, 2};
  std::array<double, 2> ends{}, slopes{};
  Status fine, failed;
  const auto run = [&] {
    failed = solver.run({{past_the_pole.data(), 2}}, {{ends.data(), 1}, {slopes.data(), 1}});
    fine = solver.run_each(2, {times}, {ends, slopes});
  };
  EXPECT_EQ(count_allocations(run), 0);
  EXPECT_TRUE(mentions(failed.message(), {"times[1]", "step size"}));
  EXPECT_TRUE(fine.ok());
  EXPECT_TRUE(holds(tensor<double>({ends[0], ends[1], slopes[0], slopes[1]}), {2, 0.5, 2, -0.25}, 1e-8));
}

TEST(Ode, NamesWhyASolveFails) {
  const auto squared = [](const Tensor&, const Tensor& y) { return y * y; };
  const auto root = [](const Tensor& t, const Tensor&) { return sqrt(1.5 - t); };
  const Tensor one = scalar(1.0), times = tensor<double>({0, 0.5, 2});
  const auto expect_failure = [&](const auto& f, const Tensor& y0, const ode::SolveOptions& options,
                                  const std::vector<std::string>& facts) {
    const auto solve = [&](const Tensor& y) { return ode::solve(f, y, times, options); };
    EXPECT_TRUE(fails_with([&] { solve(y0); }, facts));
    EXPECT_TRUE(fails_with([&] { jit(vmap(solve))(stack({y0 / 10, y0})); }, facts));
    EXPECT_TRUE(fails_with([&] { jit(grad([&](const Tensor& y) { return sum(solve(y)); }))(y0); }, facts));
  };
  expect_failure(squared, one, {}, {"times[2]", "step size fell"});
  expect_failure(root, one, {}, {"times[2]", "NaN"});
  expect_failure(decay, scalar(kNaN), {}, {"y0", "NaN"});
  const ode::SolveOptions six{.max_steps = 6, .first_step_size = 0.25, .max_step_size = 0.25};
  EXPECT_NO_THROW(ode::solve(decay, one, times, six));
  expect_failure(decay, one, {.max_steps = 5, .max_step_size = 0.25}, {"times[2]", "max_steps = 5"});
}

TEST(Ode, RefusesBadArguments) {
  const Tensor one = scalar(1.0), times = tensor<double>({0, 1});
  for_each_method([&](const auto& solve) {
    const auto at = [&](const Tensor& t) { return solve(decay, one, t); };
    EXPECT_ERROR(at(tensor<double>({0, 2, 1, 3})), "times[2]", "rise");
    EXPECT_ERROR(jit(at)(tensor<double>({0, 1, 0})), "times[2]", "rise");
    EXPECT_ERROR(jit(at)(tensor<double>({0, kNaN, 1})), "times[1]", "finite");
    EXPECT_ERROR(at(tensor<double>({0, kInfinity})), "times[1]", "finite");
    for (const Tensor& bad : {one, zeros({0}), zeros({2}, DType::c64)}) EXPECT_ERROR(at(bad), "real vector");
    EXPECT_ERROR(solve(decay, scalar(1), times), "no floating tensor");
    EXPECT_ERROR(solve(decay, ones({}, DType::f16), times), "float16", "float32");
    EXPECT_ERROR(solve([](const Tensor&, const Tensor& y) { return sum(y); }, ones({2}), times), "slope", "[2]");
    EXPECT_ERROR(solve([&](const Tensor&, const Tensor& y) { return y * one; }, ones({2}), times), "slope", "float64");
    EXPECT_ERROR(solve([](const Tensor& t, const Tree&) { return Tree{{"b", t}}; }, Tree{{"a", one}}, times), "slope");
  });
  EXPECT_ERROR(ode::solve(decay, one, times, {.rtol = -1}), "rtol", "-1");
  EXPECT_ERROR(ode::solve(decay, one, times, {.rtol = 0, .atol = 0}), "not both 0");
  EXPECT_ERROR(ode::solve(decay, one, times, {.atol = kNaN}), "atol", "nan");
  EXPECT_ERROR(ode::solve(decay, one, times, {.max_steps = 0}), "max_steps");
  EXPECT_ERROR(ode::solve(decay, one, times, {.first_step_size = 0}), "first_step_size");
  EXPECT_ERROR(ode::solve(decay, one, times, {.max_step_size = -1}), "max_step_size");
  EXPECT_ERROR(ode::rk4(decay, one, times, {.substeps = 0}), "substeps");
}

}  // namespace
}  // namespace weft::test::ode_tests
