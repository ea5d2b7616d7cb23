#include "ode/systems.hpp"

namespace weft::test::ode_tests {
namespace {

template <class F>
auto forward_derivative(F f) {
  return [=](const Tensor& x) { return jvp(f, x, ones_like(x)).second; };
}

TEST(OdeDerivatives, MatchFiniteDifferencesInStartWeightsAndTimes) {
  const auto check = [](const auto& solve) {
    const auto path = [&](const Tensors& x) {
      return solve([&](const Tensor& t, const Tensor& y) { return matmul(x[1], y) * t; }, x[0], x[2]);
    };
    const Tensors x{tensor<double>({0.5, -1}), sample({2, 2}, DType::f64), tensor<double>({0.1, 0.4, 1})};
    EXPECT_NO_THROW(check_grads(path, x, {.order = 2}));
    EXPECT_NO_THROW(check_grads(path, x, {.order = 3, .forward = false}));
  };
  check([](const auto&... problem) { return ode::solve(problem..., kTight); });
  check([](const auto&... problem) { return ode::rk4(problem..., {.substeps = 2}); });
}

// The passes of a gradient each choose the steps again. Here rounding decides them, so any difference would show.
TEST(OdeDerivatives, FollowTheSameStepsInEveryPass) {
  const auto loss = [](const Tensor& w, const Tensor& y0) {
    const auto f = [&](const Tensor&, const Tensor& y) { return matmul(tanh(matmul(y, w)), transpose(w)) - y; };
    return weighted_sum(ode::solve(f, y0, linspace(0, 2, 3), {.rtol = 0, .atol = 1e-9}));
  };
  const Tensor w = sample({5, 9}) / 4, y0 = sample({3, 5}, DType::f32, 1);
  const Tensor exact = grad(loss)(w.to(DType::f64), y0.to(DType::f64)).to(DType::f32);
  EXPECT_TRUE(is_close(grad(loss)(w, y0), exact, 1e-4));
  EXPECT_TRUE(is_close(jit(vmap(grad(loss)))(stack({w, w / 2}), stack({y0, y0}))[0], exact, 1e-4));
}

TEST(OdeDerivatives, InTimeAreExactWhateverTheSteps) {
  // y(end) = exp(start - end), so each derivative only changes the sign.
  const auto of_end = [](const Tensor& t) {
    return ode::solve(decay, scalar(1.0), stack({scalar(0.0), t, scalar(2.0)}), {.rtol = 1e-3})[1];
  };
  const auto of_start = [](const Tensor& t) {
    return ode::solve(decay, scalar(1.0), stack({t, scalar(1.0)}), {.rtol = 1e-3})[1];
  };
  for (const Tensor& t : {scalar(0.0), scalar(1.0)}) {
    EXPECT_TRUE(is_close(grad(grad(grad(of_end)))(t), -of_end(t), 1e-12));
    EXPECT_TRUE(is_close(grad(jit(forward_derivative(of_start)))(t), of_start(t), 1e-12));
  }
}

TEST(OdeDerivatives, HoldAtAnEquilibrium) {
  // With no force, the spring rests at 1. A force u moves it to 1 + u (1 - cos t).
  const auto end = [](const Tensor& u) {
    const auto spring = [&](const Tensor&, const Tensor& y) { return stack({y[1], 1 - y[0] + u}); };
    return ode::solve(spring, tensor<double>({1, 0}), tensor<double>({0, 10}))[1][0];
  };
  EXPECT_TRUE(holds(vmap(grad(end))(tensor<double>({0, 1e-14, 1})), std::vector(3, 1 - std::cos(10)), 1e-5));
  EXPECT_TRUE(holds(ode::solve(decay, scalar(0.0), tensor<double>({0, 1}), {.max_steps = 1}), {0, 0}));
}

TEST(OdeDerivatives, ReachTapeVariablesAndNestedSolves) {
  const Tensor times = tensor<double>({0, 1});
  const Tensor rate = variable(scalar(0.5));
  // The inner solve gives y exp(-rate).
  const auto inner = [&](const Tensor&, const Tensor& y) { return -rate * y; };
  const auto outer = [&](const Tensor&, const Tensor& y) { return ode::solve(inner, y, times, kTight)[1]; };
  const Tensor end = ode::solve(outer, scalar(1.0), times, kTight)[1];
  EXPECT_TRUE(holds(gradients(end)[rate], {-std::exp(std::exp(-0.5) - 0.5)}, 1e-8));
}

TEST(OdeDerivatives, AreNotPoisonedByARejectedStepThatOverflows) {
  // y' = -w y^3 from 1 is at (1 + 2 w t)^(-1/2), and the first try overflows.
  const Tensor times = tensor<double>({0, 1000});
  int overflows = 0;
  const auto watch = host_op(
      "watch", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [&](std::span<const Tensor> in, std::span<Output> out) {
        overflows += !all_finite(in[0]).item<bool>();
        out[0].span<double>()[0] = 0;
      });
  const auto end = [&](const Tensor& w) {
    const auto f = [&](const Tensor&, const Tensor& y) {
      return -matmul(y * y * y, w * eye(2, DType::f64)) + watch({stop_gradient(y[0])})[0];
    };
    return ode::solve(f, ones({2}, DType::f64), times, {.rtol = 1e-9, .atol = 1e-12, .first_step_size = 1000})[1][0];
  };
  const auto exact = [](const Tensor& w) { return pow(1 + 2000 * w, -0.5); };
  const Tensor w = scalar(1.0);
  EXPECT_TRUE(is_close(end(w), exact(w), 1e-8));
  EXPECT_GT(overflows, 0);

  EXPECT_TRUE(is_close(grad(end)(w), grad(exact)(w), 1e-8));
  EXPECT_TRUE(is_close(forward_derivative(end)(w), grad(exact)(w), 1e-8));
  EXPECT_TRUE(is_close(jit(grad(grad(end)))(w), grad(grad(exact))(w), 1e-8));
  EXPECT_TRUE(is_close(grad(forward_derivative(grad(end)))(w), grad(grad(grad(exact)))(w), 1e-8));
  const Tensor batch = tensor<double>({1, 1e-6, 3});
  EXPECT_TRUE(is_close(vmap(grad(grad(end)))(batch), vmap(grad(grad(exact)))(batch), 1e-4));
}

TEST(OdeDerivatives, CallFAsOftenAsTheDocsSay) {
  int calls = 0;
  const auto loss = [&](const Tensor& y0, const Tensor& times) {
    const auto f = [&](const Tensor&, const Tensor& y) { return counted(y * 0 + 0.5, calls) * y; };
    return sum(ode::solve(f, y0, stop_gradient(times), {.rtol = 1, .first_step_size = 0.1, .max_step_size = 0.1}));
  };
  const auto calls_of = [&](const auto& f) {
    calls = 0;
    jit(f)(scalar(1.0), linspace(0, 0.99, 100, DType::f64));
    return calls;
  };
  EXPECT_EQ(calls_of(loss), 1 + 60);
  EXPECT_EQ(calls_of(value_and_grad(loss)), 1 + 2 * 60 + 70);
}

}  // namespace
}  // namespace weft::test::ode_tests
