// Mistakes that would give a wrong gradient give the right one, or an error.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(RulesThatCaptureByReference, SeeTheVariablesAsTheyWereAtTheCall) {
  Tensor factor;
  double number = 0;
  const auto backward = custom_vjp([&](const Tensor& x) { return std::pair{x * factor * number, x}; },
                                   [&](const Tensor&, const Tensor& dy) { return dy * factor * number; });
  const auto forward = custom_jvp([&](const Tensor& x) { return x * factor * number; },
                                  [&](const Tensor&, const Tensor& dx) { return dx * factor * number; });
  const auto f = [&](Tensor x) {
    for (const float value : {2.F, 3.F}) {
      factor = scalar(value);
      number = value + 3;
      x = forward(backward(x));
    }
    return x;
  };
  EXPECT_TRUE(holds(grad(f)(scalar(1.F)), {100 * 324}));
  EXPECT_TRUE(holds(jvp(f, scalar(1.F), scalar(1.F)).second, {100 * 324}));
}

TEST(RulesThatCaptureByReference, OutliveALocalAtEveryOrder) {
  const auto f = [](const Tensor& x) {
    const Tensor slope = cos(x);
    return custom_vjp([](const Tensor& y) { return std::pair{sin(y), y}; },
                      [&](const Tensor&, const Tensor& dy) { return dy * slope; })(x);
  };
  EXPECT_TRUE(holds(grad(f)(scalar(1.0)), {std::cos(1.0)}, 1e-12));
  EXPECT_TRUE(holds(grad(grad(f))(scalar(1.0)), {-std::sin(1.0)}, 1e-12));
}

TEST(RulesThatReadValues, WorkUntilWhatTheyCapturedChanges) {
  Tensor factor = scalar(2.F);
  float number = 3;
  const auto scaled = custom_vjp([](const Tensor& x) { return std::pair{x * 6, x}; },
                                 [&](const Tensor&, const Tensor& dy) { return factor * number * dy.item<float>(); });
  EXPECT_TRUE(holds(grad(scaled)(scalar(1.F)), {6}));
  const auto before_number = vjp(scaled, scalar(1.F)).second;
  number = 4;
  EXPECT_ERROR(before_number(scalar(1.F)), "custom_vjp", "by reference", "by value");
  const auto before_tensor = vjp(scaled, scalar(1.F)).second;
  factor = scalar(5.F);
  EXPECT_ERROR(before_tensor(scalar(1.F)), "by reference");
}

TEST(RulesThatAreNotLinear, AreRefusedWhenADerivativeNeedsThem) {
  using Rule = std::function<Tensor(const Tensor&, const Tensor&)>;
  const Tensor at = tensor({1.0, 2.0});
  const auto both_modes = [&](const Rule& rule) {
    const auto f = custom_jvp([](const Tensor& x) { return sin(x); }, rule);
    EXPECT_TRUE(is_equal(jit(f)(at), sin(at)));
    EXPECT_ERROR(jvp(f, at, at), "custom_jvp", "not linear");
    EXPECT_ERROR(grad([&](const Tensor& x) { return sum(f(x)); })(at), "not linear");
  };
  both_modes([](const Tensor& x, const Tensor&) { return cos(x); });
  both_modes([](const Tensor& x, const Tensor& dx) { return cos(x) + dx; });
  both_modes([](const Tensor& x, const Tensor& dx) { return cos(x) * abs(dx); });
  both_modes([](const Tensor& x, const Tensor& dx) { return x / dx; });
  both_modes([](const Tensor&, const Tensor& dx) {
    return scan([&](const Tensor& y) { return std::pair{y * dx, y}; }, dx, 2).first;
  });

  const auto reads =
      custom_jvp(sin, [](const Tensor& x, const Tensor& dx) { return std::cos(x.item<double>()) * dx * dx; });
  EXPECT_ERROR(grad(reads)(scalar(1.0)), "not linear");

  const auto clips = custom_vjp([](const Tensor& x) { return std::pair{x, x}; },
                                [](const Tensor&, const Tensor& dy) { return dy / abs(dy); });
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return clips(x) * 5; })(scalar(1.0)), {1}));
  EXPECT_ERROR(jvp(clips, at, at), "custom_vjp", "reverse mode");
}

TEST(RulesThatAreLinear, PassThroughLoopsBranchesAndSolvers) {
  const auto linear = [](const Tensor& x) {
    const Tensor summed =
        scan([](const Tensor& c, const Tensor& y) { return std::pair{c + y, c + y}; }, zeros({}, DType::f64), x).second;
    const Tensor padded = concat({where(arange(2) > 0, summed, 0), tensor({0.0})}) / 3;
    return linalg::solve(eye(3, DType::f64) * 2, flip(padded, 0)) - mean(x);
  };
  const auto f =
      custom_jvp(linear, [&](const Tensor& x, const Tensor& dx) { return cond(sum(x) > 0, linear, linear, dx); });
  EXPECT_TRUE(is_close(jacobian(f)(tensor({1.0, 2.0})), jacobian(linear)(tensor({1.0, 2.0}))));
}

TEST(RecordedViews, KeepTheValuesOfTheForwardPass) {
  std::array<float, 2> host{1, 2};
  const Tensor live = view(host.data(), {2});
  const Tensor w = variable(ones({2}));
  const Tensor v = variable(live);
  const Tensor loss = sum(w * live + w * flip(live, 0) + v * v);
  const auto pullback =
      vjp([&](const Tensor& x) { return scan([&](const Tensor& y) { return std::pair{y * live, y}; }, x, 2).first; },
          ones({2}))
          .second;
  host = {10, 20};
  EXPECT_TRUE(holds(gradients(loss)[w], {3, 3}));
  EXPECT_TRUE(holds(gradients(loss)[v], {2, 4}));
  EXPECT_TRUE(holds(pullback(ones({2})), {1, 4}));
}

TEST(RecordedViews, AreCopiedOnceWhileTheyStayTheSame) {
  std::vector<float> host(100'000, 0.01F);
  const Tensor matrix = view(host.data(), {10, 10'000});
  const std::int64_t before = memory_stats().bytes_in_use;
  const Tensor x = variable(ones({10'000}));
  Tensor total = zeros({10});
  for (int step = 0; step < 20; ++step) total += matmul(matrix, x);
  EXPECT_LT(memory_stats().bytes_in_use - before, 800'000);
}

TEST(UnrecordedGradients, CannotBeDifferentiatedInTheirVariables) {
  const Tensor x = variable(scalar(2.F));
  const Tensor other = variable(scalar(1.F));
  const Tensor slope = gradients(x * x * x)[x];
  EXPECT_ERROR(gradients(slope)[x], ".record", "stop_gradient");
  EXPECT_ERROR(gradients(x + square(slope)).reached(x), ".record");
  EXPECT_ERROR(gradients(jit(square)(slope))[x], ".record");
  EXPECT_ERROR(gradients(sum(vmap([&](const Tensor& y) { return y * slope; })(ones({2}))))[x], ".record");
  EXPECT_TRUE(holds(gradients(x * stop_gradient(slope))[x], {12}));
  EXPECT_TRUE(holds(gradients(other * slope)[other], {12}));
  EXPECT_TRUE(holds(gradients(x * x, {.seed = slope})[x], {48}));
}

TEST(UnrecordedGradients, MakeTheNextVariables) {
  Tensor x = variable(scalar(2.F));
  Tensor momentum = zeros({});
  for (int step = 0; step < 100; ++step) {
    momentum = 0.5 * momentum + gradients(square(x - 1))[x];
    x = variable(stop_gradient(x) - 0.1 * momentum);
  }
  EXPECT_TRUE(holds(x, {1}, 1e-4));
}

TEST(TreeTools, DoNotPassForConstantsOnATypedTape) {
  const typed::Variable<2> w(tensor({1.F, 2.F}));
  const auto with_penalty = [&](const Tensor& penalty) {
    return (sum(w) + typed::Constant<>(penalty)).backward()[w].tensor();
  };
  EXPECT_ERROR(with_penalty(tree_dot(w, w)), "tree_dot", "grad");
  EXPECT_ERROR(with_penalty(tree_norm(w * 2)), "tree tool");
  EXPECT_ERROR(with_penalty(sum(destructure(w).first)), "tree tool");
  EXPECT_ERROR(sum(w + tree_scale(w, 2)).backward()[w], "tree tool");
  EXPECT_TRUE(holds(with_penalty(stop_gradient(tree_dot(w, w))), {1, 1}));
  EXPECT_TRUE(holds(sum(w * stop_gradient(w)).backward()[w].tensor(), {1, 2}));
}

TEST(BatchedJacobian, RefusesExamplesThatDependOnEachOther) {
  const Tensor x = sample({5, 5}, DType::f64);
  const std::vector<std::function<Tensor(const Tensor&)>> mixing{
      [](const Tensor& y) { return y - mean(y, 0); },
      [](const Tensor& y) { return transpose(y); },
      [](const Tensor& y) { return flip(y, 0); },
      [&](const Tensor& y) { return matmul(x, y); },
      [](const Tensor& y) { return y + sum(y, 1); },
      [](const Tensor& y) { return y + where(reshape(arange(5), {5, 1}) == 3, y[1], 0); },
      [](const Tensor& y) {
        return scan([](const Tensor& c, const Tensor& row) { return std::pair{row, c}; }, y[0], y).second;
      }};
  for (const auto& f : mixing) {
    EXPECT_ERROR(batched_jacobian(f)(x), "batched_jacobian", "another example");
    EXPECT_ERROR(jit(batched_jacobian(f, {.mode = Mode::forward}))(x), "another example");
  }
}

TEST(BatchedJacobian, ChecksByTrialOnlyWhatTheOpsDoNotShow) {
  const Tensor x = sample({6, 2, 3}, DType::f64);
  const nn::Chain model{nn::Dense(3, 4, tanh), nn::LayerNorm(4), nn::Flatten(), nn::Dense(8, 2), softmax};
  const nn::Variables start = nn::setup(random::key(0), model, {.dtype = DType::f64});
  const auto network = [&](const Tensor& y) { return model(y, start.params, start.state).first; };
  const auto looped = [&](const Tensor& y) {
    return network(scan([](const Tensor& c) { return std::pair{sin(c), c}; }, y, 2).first);
  };
  const auto checks = [&](const auto& f) {
    return std::ranges::count(make_program(batched_jacobian(f), x).operations(), "require", &Operation::name);
  };
  EXPECT_EQ(checks(network), 0);
  EXPECT_EQ(checks(looped), 1);
  EXPECT_TRUE(is_close(batched_jacobian(looped)(x), sum(jacobian(looped)(x), 2)));
}

TEST(LinearRules, ATangentMayNotPassThroughACurvedCompoundOp) {
  const auto slope_by = [](const Function& of_tangent) {
    const auto f =
        custom_jvp([](const Tensor& x) { return x; }, [=](const Tensor&, const Tensor& dx) { return of_tangent(dx); });
    return grad([=](const Tensor& x) { return sum(f(x)); })(ones({3}));
  };
  EXPECT_ERROR(slope_by(checkpoint([](const Tensor& dx) { return square(dx); })), "not linear");
  EXPECT_ERROR(slope_by([](const Tensor& dx) { return sort(dx); }), "not linear");
  EXPECT_TRUE(holds(slope_by([](const Tensor& dx) { return linalg::solve(eye(3) * 2, dx); }), {0.5, 0.5, 0.5}));
}

}  // namespace
}  // namespace weft::test
