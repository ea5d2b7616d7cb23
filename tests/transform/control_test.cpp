#include <cmath>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Pair = std::pair<Tensor, Tensor>;

Pair running_sum(const Tensor& carry, const Tensor& x) { return {carry + x, carry * x}; }
Tensor product(const Tensor& a, const Tensor& b) { return a * b; }
Tensor twice(const Tensor& x) { return x * 2; }
Tensor is_below_100(const Tensor& x) { return x < 100; }

TEST(Scan, CarriesAValueAndStacksTheOutputs) {
  const auto [last, outputs] = scan(running_sum, scalar(0.0), tensor<double>({1, 2, 3}));
  EXPECT_TRUE(holds(last, {6}));
  EXPECT_TRUE(holds(outputs, {0, 2, 9}));
  EXPECT_TRUE(holds(scan(running_sum, scalar(0.0), tensor<double>({1, 2, 3}), {.reverse = true}).second, {5, 6, 0}));
}

TEST(Scan, TakesANumberOfStepsAndCarriesThatChangePlaces) {
  const auto fibonacci = [](const Pair& p) { return std::pair{Pair{p.second, p.first + p.second}, p.first}; };
  EXPECT_TRUE(holds(scan(fibonacci, Pair{scalar(0), scalar(1)}, 8).second, {0, 1, 1, 2, 3, 5, 8, 13}));
  const auto swap = [](const Pair& p) { return std::pair{Pair{p.second, transpose(p.first)}, std::tuple<>()}; };
  const Tensor a = sample({3, 3});
  const Tensor b = sample({3, 3}, DType::f32, 1);
  const auto [first, second] = scan(swap, Pair{a, b}, 3).first;
  EXPECT_TRUE(is_equal(first, transpose(b)));
  EXPECT_TRUE(is_equal(second, a));
}

TEST(Scan, TakesTrees) {
  const auto step = [](const Tree& carry, const Tree& x) {
    return std::pair{Tree{{"sum", carry.at("sum") + x.at("a") * x.at("b")}}, Tensors{carry.at("sum"), x.at("a")}};
  };
  const auto [last, outputs] =
      scan(step, Tree{{"sum", scalar(0.0F)}}, Tree{{"a", tensor<float>({1, 2})}, {"b", tensor<float>({3, 4})}});
  EXPECT_TRUE(holds(last.at("sum"), {11}));
  EXPECT_TRUE(holds(outputs[0], {0, 3}));
  EXPECT_TRUE(holds(outputs[1], {1, 2}));
}

TEST(Scan, TracesItsStepOnceAndHasOnePlanForAnyLength) {
  const auto plan_for = [](std::int64_t steps) {
    int calls = 0;
    const auto decay = jit(value_and_grad([&](const Tensor& rate) {
      const auto step = [&](const Tensor& y) { return ++calls, std::pair{y - rate * y / steps, std::tuple<>()}; };
      return sum(scan(step, ones({3}, DType::f64), steps).first);
    }));
    const double count = static_cast<double>(steps);
    EXPECT_TRUE(holds(decay(scalar(1.0)).second, {-3 * std::pow(1 - 1 / count, count - 1)}, 1e-9));
    EXPECT_EQ(calls, 1);
    return decay.stats().kernels;
  };
  EXPECT_EQ(plan_for(100), plan_for(100'000));
}

TEST(Scan, KeepsNothingPerStepWithoutADerivative) {
  const auto run = jit([](const Tensor& x) {
    return scan([](const Tensor& y) { return std::pair{sin(y), std::tuple<>()}; }, x, 10'000).first;
  });
  run(sample({64}));
  EXPECT_LT(run.stats().arena_bytes, 4096U);
}

TEST(Scan, SumsAWeightsGradientOverManyStepsLikeAPlainLoop) {
  for (const bool reverse : {false, true}) {
    const Tensor xs = sample({37, 5, 6}, DType::f64);
    const auto loss = [&](const Tensors& p, bool plain) {
      const auto step = [&](const Tensor& h, const Tensor& x) {
        const Tensor inner = tanh(nn::linear(h + x, p[0], p[1]));
        return std::pair{tanh(nn::linear(inner, p[0], p[1])), std::tuple<>()};
      };
      Tensor h = zeros({5, 6}, DType::f64);
      if (!plain) return weighted_sum(scan(step, h, xs, {.reverse = reverse}).first);
      for (const Tensor& x : unstack(reverse ? flip(xs, 0) : xs)) h = step(h, x).first;
      return weighted_sum(h);
    };
    const Tensors p{sample({6, 6}, DType::f64, 1, {-0.7, 0.7}), sample({6}, DType::f64, 2, {-0.2, 0.2})};
    EXPECT_TRUE(all_close(jit(grad(loss))(p, false), grad(loss)(p, true), 1e-12));
  }
}

TEST(Scan, NamesWhatIsWrong) {
  const Tensor xs = ones({3, 2});
  EXPECT_ERROR(scan(running_sum, scalar(0.0F), xs), "scan", "float32[]", "float32[2]");
  EXPECT_ERROR(scan(running_sum, zeros({2}), xs.to(DType::f64)), "scan", "float32[2]", "float64[2]");
  EXPECT_ERROR(scan(running_sum, scalar(0.0F), scalar(1.0F)), "scan", "rank 0");
  const auto ignore = [](const Tensor& carry, const Tree&) { return Pair{carry, carry}; };
  EXPECT_ERROR(scan(ignore, xs, Tree{{"a", xs}, {"b", ones({4})}}), "\"a\"", "[3, 2]", "\"b\"", "[4]");
  EXPECT_ERROR(scan([](const Tensor& x) { return Pair{x, x}; }, xs, -1), "negative", "-1");
  EXPECT_ERROR(scan([](const Tensor& x) { return Pair{x * x.item<float>(), x}; }, scalar(1.0F), 2), "placeholder");
}

TEST(Scan, ReportsABadIndexInAnyStep) {
  const auto look_up = jit([](const Tensor& table, const Tensor& indices) {
    return foldl_init([&](const Tensor& total, const Tensor& i) { return total + take(table, i); }, indices, table[0]);
  });
  EXPECT_ERROR(look_up(ones({4}), tensor<int>({0, 9, 1})), "9", "4");
  EXPECT_TRUE(holds(look_up(ones({4}), tensor<int>({0, 3, 1})), {4}));
}

TEST(FoldlInit, HasGradientsForTheStartTheElementsAndTheCaptures) {
  const auto over_axis = [](const Tensors& in) {
    return foldl_init([&](const Tensor& total, const Tensor& x) { return total * x * in[2]; }, in[1], in[0]);
  };
  const auto over_vector = [](const Tensors& in) {
    return foldl_init([&](const Tensor& total, const Tensor& x) { return total * x * in[2]; }, unstack(in[1]), in[0]);
  };
  for (const ManyToOne& f : {ManyToOne(over_axis), ManyToOne(over_vector)}) {
    const auto [value, slopes] = value_and_grad(f)(Tensors{scalar(5.0), tensor<double>({2, 3}), scalar(1.0)});
    EXPECT_TRUE(holds(value, {30}));
    EXPECT_TRUE(all_close(slopes, {scalar(6.0), tensor<double>({15, 10}), scalar(60.0)}, 0));
  }
}

TEST(FoldlInit, OverNothingPassesTheStartAndItsGradientThrough) {
  const auto over_axis = [](const Tensor& x) { return foldl_init(product, zeros({0}, DType::f64), x); };
  EXPECT_TRUE(holds(over_axis(scalar(3.0)), {3}));
  EXPECT_TRUE(holds(jit(grad(over_axis))(scalar(3.0)), {1}));
  EXPECT_TRUE(holds(grad([](const Tensor& x) { return foldl_init(product, Tensors(), x); })(scalar(3.0)), {1}));
}

TEST(Scan, RunsLuxsIdentityRecurrence) {
  const auto cell = [](const Tensor& h, const Tensor& x) { return Pair{h + x, h + x}; };
  EXPECT_TRUE(holds(scan(cell, scalar(0.0), tensor<double>({0.5, 0, 0.7, 0.8})).second, {0.5, 0.5, 1.2, 2}, 1e-15));
}

TEST(Cond, NeverRunsTheBranchNotTaken) {
  const auto at = [](const Tensor& x, const Tensor& i) {
    // Neither branch uses its argument, so a compiler might be tempted to move their work out.
    return cond(i < 3, [&](const Tensor&) { return take(x, i); }, [&](const Tensor&) { return -sum(x); }, i);
  };
  const Tensor x = tensor<double>({1, 2, 4});
  EXPECT_TRUE(holds(at(x, scalar(7)), {-7}));
  EXPECT_TRUE(holds(jit(at)(x, scalar(7)), {-7}));
  EXPECT_TRUE(holds(jit(grad(at))(x, scalar(7)), {-1, -1, -1}));
  EXPECT_TRUE(holds(jit(grad(at))(x, scalar(1)), {0, 1, 0}));
  const auto each = vmap(at, {.in = {std::nullopt, 0}});
  EXPECT_TRUE(holds(each(x, tensor<int>({2, 7, 0})), {4, -7, 1}));
  EXPECT_TRUE(holds(jit(each)(x, tensor<int>({8, 7})), {-7, -7}));
}

TEST(Cond, KeepsTheOtherBranchsNaNOutOfDerivatives) {
  const auto root = [](const Tensor& x) { return cond(x > 0, [](const Tensor& y) { return sqrt(y); }, twice, x); };
  const Tensor x = tensor<double>({4, -1, 0});
  EXPECT_TRUE(holds(vmap(grad(root))(x), {0.25, 2, 2}));
  EXPECT_TRUE(holds(jit(grad([&](const Tensor& all) { return sum(vmap(root)(all)); }))(x), {0.25, 2, 2}));
}

TEST(Cond, NamesWhatIsWrong) {
  EXPECT_ERROR(cond(ones({}), twice, twice, ones({})), "cond", "one bool", "float32[]");
  const auto unlike =
      jit([](const Tensor& x) { return cond(x[0] > 0, twice, [](const Tensor& y) { return sum(y); }, x); });
  EXPECT_ERROR(unlike(ones({2})), "cond", "float32[2]", "float32[]");
}

TEST(WhileLoop, StopsWhenTheConditionFails) {
  const auto grow = [](const Tensor& x) { return while_loop(is_below_100, twice, x); };
  EXPECT_TRUE(holds(grow(scalar(1.0)), {128}));
  EXPECT_TRUE(holds(jit(grow)(scalar(500.0)), {500}));
  EXPECT_TRUE(holds(vmap(grow)(tensor<double>({1, 60, 500})), {128, 120, 500}));
  EXPECT_TRUE(holds(jvp(grow, scalar(3.0), scalar(1.0)).second, {64}));
  EXPECT_ERROR(grad(grow)(scalar(3.0)), "while_loop", "max_steps");
}

TEST(WhileLoop, RunningOutOfStepsIsAnError) {
  const auto grow = [](const Tensor& x) { return while_loop(is_below_100, twice, x, {.max_steps = 7}); };
  EXPECT_TRUE(holds(grow(scalar(1.0)), {128}));
  EXPECT_ERROR(grow(scalar(0.5)), "while_loop", "max_steps = 7");
  EXPECT_ERROR(jit(grad(grow))(scalar(0.5)), "max_steps = 7");
  EXPECT_ERROR(vmap(grow)(tensor<double>({50, 0.5})), "max_steps = 7");
}

TEST(WhileLoop, ReverseModeRunsOnlyTheStepsTaken) {
  int calls = 0;
  const auto counted = host_op(
      "counted", [](std::span<const Spec> in) { return std::vector{in[0]}; },
      [&](std::span<const Tensor> in, std::span<Output> out) {
        ++calls;
        out[0].span<double>()[0] = 2 * in[0].item<double>();
      });
  const auto step = custom_vjp([=](const Tensor& x) { return Pair{counted({x})[0], x}; },
                               [=](const Tensor&, const Tensor& dy) { return counted({dy})[0]; });
  const auto both =
      jit(value_and_grad([&](const Tensor& x) { return while_loop(is_below_100, step, x, {.max_steps = 1'000'000}); }));
  const auto [value, slope] = both(scalar(20.0));
  EXPECT_TRUE(holds(value, {160}));
  EXPECT_TRUE(holds(slope, {8}));
  EXPECT_LE(calls, 9);
}

TEST(WhileLoop, GivesNewtonsRootItsDerivatives) {
  const auto root = [](const Tensor& a) {
    return while_loop([&](const Tensor& x) { return abs(x * x - a) > 1e-14; },
                      [&](const Tensor& x) { return (x + a / x) / 2; }, a, {.max_steps = 50});
  };
  EXPECT_TRUE(holds(jit(grad(root))(scalar(4.0)), {0.25}, 1e-12));
  EXPECT_TRUE(holds(jit(grad(grad(root)))(scalar(4.0)), {-1.0 / 32}, 1e-10));
  EXPECT_TRUE(holds(vmap(grad(root))(tensor<double>({4, 9, 0.25})), {0.25, 1.0 / 6, 1}, 1e-12));
}

}  // namespace
}  // namespace weft::test
