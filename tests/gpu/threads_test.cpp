// Small simulations, in which one thread takes each example.

#include "backend/gpu/segments.hpp"
#include "gpu/device.hpp"
#include "support/random_simulation.hpp"
#include "transform/leaves.hpp"
#include "transform/trace.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;
using X = const Tensor&;

constexpr std::int64_t kExamples = 300;

/// Empty if the host would have to wait for the device between two launches.
std::optional<std::int64_t> launches_of(const ManyToMany& f, In inputs) {
  const detail::Plan plan = detail::compile(detail::trace(f, detail::specs_of(inputs)).program, {},
                                            detail::backend_for(gpu()).target(detail::Effort::replayed));
  const auto segments =
      make_segments(plan, detail::Effort::replayed, detail::gpu::DeviceFacts{"", detail::gpu::kCuda, 8});
  std::int64_t count = 0;
  for (const auto* part : {&segments.checking, &segments.rest}) {
    for (const auto& segment : *part) {
      if (segment.work.index() != 0) return std::nullopt;
      count += std::ssize(std::get<0>(segment.work));
    }
  }
  return count;
}

void expect_few_launches(const ManyToMany& f, In inputs, std::int64_t most, double tolerance = 1e-10) {
  EXPECT_LE(launches_of(f, inputs).value_or(1000), most);
  EXPECT_TRUE(jit_matches_cpu(f, inputs, tolerance));
}

Tensor between(const Shape& shape, double low, double high, std::uint64_t seed = 0) {
  return low + (high - low) * random::uniform(random::key(seed), shape, DType::f64);
}

Tensor root(X a, X start) {
  return while_loop([&](X x) { return abs(x * x - a) > 1e-12 * a; }, [&](X x) { return (x + a / x) / 2; }, start,
                    {.max_steps = 300});
}

Tensor predators(X p, X start, X times) {
  const auto f = [&](X, X y) { return stack({p[0] * y[0] - y[0] * y[1], y[0] * y[1] - p[1] * y[1]}); };
  return sum(square(ode::solve(f, start, times, {.max_steps = 200})));
}

TEST(Threads, RunStraightWorkOnSmallMatrices) {
  const auto chain = [](X angles, X frames) {
    Tensor v = frames[0][0];
    for (int link = 0; link < 3; ++link) {
      const Tensor c = cos(angles[link]), s = sin(angles[link]), zero = zeros_like(c);
      const Tensor turn = stack({stack({c, -s, zero}), stack({s, c, zero}), stack({zero, zero, zero + 1})});
      v = matmul(matmul(frames[link], turn), v) + linalg::cross(v, angles);
    }
    return sum(v * v);
  };
  const auto f = [&](In in) { return Tensors{vmap(grad(chain), {.in = {0, std::nullopt}})(in[1], in[0])}; };
  expect_few_launches(f, {sample({3, 3, 3}, DType::f64), sample({kExamples, 3}, DType::f64)}, 3);
}

TEST(Threads, EachTakeTheirOwnNumberOfSteps) {
  const Tensors inputs{exp(between({kExamples}, -9, 9)), between({kExamples}, 1, 2, 1)};
  expect_few_launches([](In in) { return Tensors{vmap(root)(in[0], in[1])}; }, inputs, 1);
  expect_few_launches([](In in) { return Tensors{vmap(grad(root))(in[0], in[1])}; }, inputs, 1);
}

TEST(Threads, AddUpTheGradientOfWhatTheyShare) {
  // The variance needs the whole batch, so the way back is a kernel of its own.
  const auto loss = [](In in) {
    return var(vmap([&](X a) { return root(a * in[0][0] + in[0][1], in[0][2]); })(in[1]));
  };
  expect_few_launches(grad(loss), {between({3}, 1, 2), exp(between({kExamples}, -3, 5))}, 8);
}

TEST(Threads, LeaveASumOverTheBatchWholeInAStep) {
  // Each example's own term would overflow, although their sum is always 0.
  const auto f = [](In in) {
    const auto step = [](const std::pair<Tensor, Tensor>& now) {
      return std::pair{std::pair{-1.5 * now.first + sum(now.second), -now.second}, std::tuple<>()};
    };
    return Tensors{scan(step, std::pair{scalar(0.0F), in[0]}, 230).first.first};
  };
  EXPECT_TRUE(jit_matches_cpu(f, {(remainder(arange(40), 2) * 2 - 1).to(DType::f32)}, 0));
}

TEST(Threads, TakeNoStepForAnExampleThatStartsDone) {
  // Whether any example starts is known before the kernel is, and a step past the end would be a bad index.
  const Tensor starts = remainder(arange(kExamples), 5).to(gpu());
  const auto f = [&](In in) {
    const auto walk = [&](X start) {
      using State = std::pair<Tensor, Tensor>;
      const auto step = [&](const State& now) { return State{now.first + 1, now.second + take(in[0], now.first)}; };
      return while_loop([](const State& now) { return now.first < 4; }, step, State{start, scalar(0.0)}).second;
    };
    return Tensors{vmap(walk)(starts)};
  };
  const Tensors table{tensor<double>({1, 2, 4, 8}).to(gpu())};
  EXPECT_TRUE(holds(slice(jit(f)(table)[0], 0, 0, 5), {15, 14, 12, 8, 0}));
}

TEST(Threads, RunOnlyTheirOwnBranch) {
  const auto f = [](In in) {
    const auto at = [&](X i) {
      return cond(i < 3, [&](X) { return take(in[0], i); }, [&](X) { return -sum(in[0]); }, i);
    };
    return Tensors{vmap(at)(in[1])};
  };
  const Tensor table = tensor<double>({1, 2, 4});
  expect_few_launches(f, {table, remainder(arange(kExamples), 7)}, 2);
  EXPECT_ERROR(jit(f)(to_device(Tensors{table, where(arange(kExamples) == 277, -9, 5)}, gpu())), "-9");
}

TEST(Threads, EndALoopWithoutABoundWhenACheckFails) {
  const auto f = jit([](X table, X starts) {
    return vmap([&](X start) {
      return while_loop([](X i) { return i != 2; }, [&](X i) { return take(table, i); }, start);
    })(starts);
  });
  // From element 0, which a bad index is sent to, the walk would go round for ever.
  const Tensor table = tensor<std::int64_t>({0, 2, 0, 77}).to(gpu());
  EXPECT_ERROR(f(table, where(arange(kExamples) == 9, 3, 1).to(gpu())), "77");
  EXPECT_TRUE(holds(max(f(table, ones({kExamples}, DType::i64).to(gpu()))), {2}));
}

TEST(Threads, DrawTheBatchsRandomNumbers) {
  const auto f = [](In in) {
    const auto step = [](X y, X key) { return std::pair{y * 0.9 + random::uniform(key, y.shape(), DType::f64), y}; };
    return Tensors{scan(step, in[0], random::split(in[1], 4)).second};
  };
  EXPECT_TRUE(jit_matches_cpu(f, {sample({kExamples, 2}, DType::f64), random::key(3)}, 1e-12));
}

TEST(Threads, RunNestedBatchesOfOneSize) {
  const auto f = [](In in) { return Tensors{vmap(vmap(grad(root)))(in[0], in[1])}; };
  expect_few_launches(f, {exp(between({20, 20}, -9, 9)), between({20, 20}, 1, 2, 1)}, 1);
}

TEST(Threads, SolveAdaptivelyWithGradients) {
  const std::int64_t examples = tries_everything() ? kExamples : 20;
  const Tensors inputs{between({examples, 2}, 1, 2), between({examples, 2}, 0.5, 2, 1), linspace(0, 3, 4, DType::f64)};
  const auto f = [](In in) {
    return Tensors{vmap(grad(predators), {.in = {0, 0, std::nullopt}})(in[0], in[1], in[2])};
  };
  expect_few_launches(f, inputs, 7, 1e-6);
}

TEST(Threads, SolveOneEquationWithoutTheHost) {
  const auto f = [](In in) { return Tensors{predators(in[0], in[1], in[2])}; };
  expect_few_launches(f, {between({2}, 1, 2), between({2}, 0.5, 2, 1), linspace(0, 3, 4, DType::f64)}, 1, 1e-8);
}

TEST(Threads, SolveStiffEquationsWithGradients) {
  const auto last = [](X rates) {
    const auto f = [&](X, X y) { return stack({-rates[0] * y[0] + y[1] * y[1], y[0] - rates[1] * 1e4 * y[1]}); };
    const ode::SolveOptions options{.max_steps = 200, .method = ode::Method::stiff};
    return ode::solve(f, tensor({1.0, 0.0}), tensor({0.0, 2.0}), options)[1][0];
  };
  const Tensors rates{between({20, 2}, 1, 2)};
  expect_few_launches([&](In in) { return Tensors{vmap(last)(in[0])}; }, rates, 2, 1e-8);
  if (tries_everything()) expect_few_launches([&](In in) { return Tensors{vmap(grad(last))(in[0])}; }, rates, 7, 1e-6);
}

TEST(Threads, FindRootsWithGradients) {
  const auto crossing = [](X p) {
    const auto residual = [&](X x) { return stack({x[0] * x[0] + x[1] * x[1] - p[0] * 4, x[1] - p[1] * sin(x[0])}); };
    return sum(solver::root(residual, tensor({1.0, 1.0})));
  };
  expect_few_launches([&](In in) { return Tensors{vmap(grad(crossing))(in[0])}; }, {between({20, 2}, 1, 2)}, 4, 1e-8);
}

using RandomSimulations = testing::TestWithParam<std::uint64_t>;
constexpr std::uint64_t kParts = 8;

TEST_P(RandomSimulations, GiveTheCpusResults) {
  for (const std::uint64_t seed : program_seeds(tries_everything() ? 48 : 4)) {
    if (seed % kParts != GetParam()) continue;
    const auto [f, inputs, tolerance] = make_random_simulation(seed);
    EXPECT_TRUE(all_close(jit(f)(to_device(inputs, gpu())), jit(f)(inputs), tolerance)) << "WEFT_TEST_SEEDS=" << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomSimulations, testing::Range<std::uint64_t>(0, kParts));

}  // namespace
}  // namespace weft::test
