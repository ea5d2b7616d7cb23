// Generated machine code against the interpreter and eager ops.

#include "backend/cpu/generated/code_pool.hpp"
#include "support/checks.hpp"
#include "support/guarded_buffer.hpp"
#include "support/instruction_sets.hpp"
#include "support/random_program.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// A function of points, which are [n, 3].
struct Simulation {
  std::string name;
  std::function<Tensor(const Tensor&)> f;

  friend std::ostream& operator<<(std::ostream& out, const Simulation& row) { return out << row.name; }
};

Tensor neighbours_of(const Tensor& x) { return remainder(arange(x.shape()[0]) * 7 + 1, x.shape()[0]); }

std::vector<Simulation> simulations() {
  using X = const Tensor&;
  const auto after_steps = [](int count, const auto& step) {
    return [=](X x) { return scan([&](X u) { return std::pair{step(u), std::tuple<>()}; }, x, count).first; };
  };
  return {
      {"directions", [](X x) { return x / sqrt(sum(x * x, -1, {.keepdims = true}) + 1); }},
      {"rotations", [](X x) { return matmul(x, matmul(transpose(x), x) / 100) + roll(x, 1, 1); }},
      {"pairs", [](X x) { return sum(pow(sum(square(expand_dims(x, 0) - expand_dims(x, 1)), -1) + 1, -3), 1); }},
      {"springs", [](X x) { return sum(square(take(x, neighbours_of(x), 0) - x), -1); }},
      {"stencil", after_steps(5, [](X u) { return (roll(u, 1, 0) + roll(u, -1, 0)) / 4 + sin(u) / 2; })},
      {"orbit", [=](X x) { return after_steps(9, [](X u) { return u - u / (sum(u * u) + 1); })(x[0]); }},
      {"updates",
       [](X x) {
         const auto step = [](X table, X i) {
           return std::pair{put(table, i, sin(take(table, i - 1, 0)), 0), sum(take(table, i, 0))};
         };
         const auto [table, seen] = scan(step, x, neighbours_of(x));
         return sum(table, -1) + seen;
       }},
  };
}

class Simulations : public testing::TestWithParam<Simulation> {};

TEST_P(Simulations, GiveEagerValuesAndGradientsAndStayInsideTheirBuffers) {
  const auto& f = GetParam().f;
  const auto slope = [&](const Tensor& x) { return grad([&](const Tensor& y) { return sum(sin(f(y))); })(x); };
  const auto batched = [&](const Tensor& x) { return vmap(slope)(stack({x, x / 2, -x}, 0)); };
  for (const std::int64_t count : {2, 5, 19, 67}) {
    const Tensor x = sample({count, 3}).to(DType::f64);
    for (const auto& g : std::vector<std::function<Tensor(const Tensor&)>>{f, slope, batched}) {
      const Tensor expected = g(x);
      const GuardedBuffer in_buffer(x.size() * sizeof(double));
      const GuardedBuffer out_buffer(expected.size() * sizeof(double));
      const std::span in = in_buffer.last<double>(x.size());
      const std::span out = out_buffer.last<double>(expected.size());
      std::ranges::copy(x.to_vector<double>(), in.begin());
      Executable executable = compile([&](const Tensors&, const Tensor& y) { return g(y); }, Tensors{}, x);
      ASSERT_TRUE(executable.run({in}, {out}).ok());
      EXPECT_TRUE(is_close(view(out.data(), expected.shape()), expected, 1e-10)) << count << " points";
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Each, Simulations, testing::ValuesIn(simulations()), testing::PrintToStringParamName());

TEST(GeneratedCode, TheInterpreterGivesEagerResultsToo) {
  const detail::cpu::InterpreterOverride interpreted;
  EXPECT_EQ(detail::cpu::generated_vector_bytes(), 0);
  for (const std::uint64_t seed : program_seeds(200))
    EXPECT_TRUE(jit_matches_eager(make_random_program(seed))) << "WEFT_TEST_SEEDS=" << seed;
}

TEST(GeneratedCode, TwoCarriesThatStartFromOneScatterStayApart) {
  const auto step = [](const Tensors& carries, const Tensor& i) {
    const Tensor shared = put(carries[0], i, 1.F);
    return std::pair{Tensors{put(shared, i + 1, 2.F), put(shared, i + 2, 3.F)}, std::tuple<>()};
  };
  const Tensors last = scan(step, Tensors{zeros({8}), zeros({8})}, tensor<std::int64_t>({0, 4}, {2, 1})).first;
  EXPECT_TRUE(is_close(last[0], tensor<float>({1, 2, 0, 0, 1, 2, 0, 0}), 0));
  EXPECT_TRUE(is_close(last[1], tensor<float>({1, 2, 0, 0, 1, 0, 3, 0}), 0));
}

TEST(GeneratedCode, AWideComparisonForEachRowMasksNarrowElements) {
  const auto f = [](const Tensor& x, const Tensor& rows) { return where(rows > 2, x, 0); };
  const Tensor x = sample({5, 40}).to(DType::f32);
  const Tensor rows = reshape(arange(5), {5, 1}).to(DType::i64);
  EXPECT_TRUE(is_close(jit(f)(x, rows), f(x, rows), 0));
}

TEST(GeneratedCode, ManySmallUpdatesOfALargeValueAddUp) {
  const auto f = jit([](const Tensor& x, const Tensor& at, const Tensor& terms) { return scatter_add(x, at, terms); });
  const Tensor total = f(tensor<float>({16777216, 0}), zeros({1000}, DType::i64), ones({1000}));
  EXPECT_TRUE(is_close(total, tensor<float>({16778216, 0}), 0));
}

TEST(GeneratedCode, AnUpdateInPlaceLeavesTheCallersTensorAlone) {
  const auto step = [](const Tensor& table, const Tensor& i) {
    return std::pair{put(table, i, take(table, i) + 1), i};
  };
  const auto f = jit([&](const Tensor& table, const Tensor& indices) { return scan(step, table, indices).first; });
  const Tensor table = zeros({4});
  EXPECT_TRUE(is_close(f(table, tensor<std::int64_t>({1, -1, 1})), tensor<float>({0, 2, 0, 1}), 0));
  EXPECT_THROW(f(table, tensor<std::int64_t>({1, 4, 1})), Error);
  EXPECT_TRUE(is_close(table, zeros({4}), 0));
}

TEST(GeneratedCode, CarriesLeaveRegistersForTheRestOfALoop) {
  const auto f = [](const Tensor& x, const Tensor& idle, const Tensor& mask, const Tensor& w) {
    const auto step = [&](const Tensors& carries) {
      return std::pair{Tensors{where(mask, matmul(where(mask, carries[0], 9), w), 0), carries[1]}, carries[0]};
    };
    return scan(step, Tensors{x, idle}, 5);
  };
  for_each_instruction_set([&] {
    const Tensor last = jit(f)(ones({1, 4}), ones({45}), ones({1, 1}, DType::boolean), eye(4) + 1).first[0];
    EXPECT_TRUE(is_close(last, full({1, 4}, 3125.F), 0));
  });
}

TEST(GeneratedCode, AnInt32IndexWrapsBeforeItIsWidened) {
  const auto f =
      jit([](const Tensor& x, const Tensor& i, const Tensor& j) { return take(x, (i + 5).to(DType::i64) + j); });
  EXPECT_TRUE(holds(f(arange(9), tensor<std::int32_t>({2147483647}), tensor<std::int64_t>({2147483648})), {4}));
}

TEST(GeneratedCode, ConvertsFloatsToIntegersAsEagerOpsDo) {
  const Tensor special = tensor<double>({-2.7, 2.7, -0.0, 0x1p31, -0x1p31, 0x1p31 - 0.5, 1e15, -1e30, INFINITY, NAN});
  const Tensor all = concat({arange(-20, 20).to(DType::f64) * 0.7, special});
  for_each_instruction_set([&] {
    for (const DType from : {DType::f32, DType::f64}) {
      for (const DType to : {DType::i32, DType::i64}) {
        const auto f = [&](const Tensor& x) { return x.to(to); };
        EXPECT_EQ(jit(f)(all.to(from)).to_vector<std::int64_t>(), f(all.to(from)).to_vector<std::int64_t>());
        EXPECT_EQ(jit(f)(special[0].to(from)).item<int>(), -2);
      }
    }
  });
}

TEST(GeneratedCode, ANormIsRightWhereItsUnlikelyScalingIsNeeded) {
  const auto lengths = [](const Tensor& x) { return linalg::norm(x, -1); };
  const auto f = [&](const Tensor& x) {
    return Tensors{lengths(x), lengths(x) > 1e250, grad([&](const Tensor& y) { return sum(lengths(y)); })(x)};
  };
  for (const std::int64_t rows : {1, 2, 37}) {
    for (const double size : {1e-300, 1.0, 1e300}) {
      const Tensor sizes = where(reshape(arange(rows), {-1, 1}) == rows - 1, scalar(size), 1);
      const Tensor x = broadcast_to(tensor({3.0, 0.0, 4.0}), {rows, 3}) * sizes;
      const Tensors results = jit(f)(x);
      EXPECT_TRUE(is_close(results[0] / squeeze(sizes, 1), full({rows}, 5, DType::f64), 1e-14)) << size;
      EXPECT_EQ(sum(results[1]).item<int>(), size > 1 ? 1 : 0);
      EXPECT_TRUE(is_close(results[2], broadcast_to(tensor({0.6, 0.0, 0.8}), {rows, 3}), 1e-14)) << size;
    }
  }
}

TEST(GeneratedCode, TheGradientOfTheNearestCentreStoresNoPairs) {
  const auto cost = [](const Tensor& centres, const Tensor& points) {
    return sum(min(sum(square(expand_dims(points, 1) - expand_dims(centres, 0)), -1), 1));
  };
  const Tensor points = sample({300, 12}, DType::f64, 1);
  // A centre at infinity is never the nearest, and two that are equal share their points.
  const Tensor some = sample({20, 12}, DType::f64, 2);
  const Tensor centres = concat({some, slice(some, 0, 0, 2), full({1, 12}, INFINITY, DType::f64)});
  const auto slope = jit(grad(cost));
  EXPECT_TRUE(is_close(slope(centres, points), grad(cost)(centres, points), 1e-12));
  if (detail::cpu::generated_vector_bytes() == 0) return;
  EXPECT_LT(slope.stats().arena_bytes, 300 * 23 * 8);
}

TEST(GeneratedCode, TheForcesBetweenAllParticlesStoreNoPairs) {
  constexpr std::int64_t kCount = 200;
  const Tensor is_self = eye(kCount, DType::boolean);
  const auto energy = [&](const Tensor& x) {
    const Tensor r2 = where(is_self, 1.0, sum(square(expand_dims(x, 1) - expand_dims(x, 0)), -1));
    return sum(where(is_self, 0.0, 4 * (pow(r2, -6) - pow(r2, -3))));
  };
  const Tensor x = 20 * sample({kCount, 3}, DType::f64);
  const std::int64_t bytes_before = memory_stats().bytes_in_use;
  const auto slope = jit(grad(energy));
  EXPECT_TRUE(is_close(slope(x), grad(energy)(x), 1e-10));
  if (detail::cpu::generated_vector_bytes() == 0) return;
  EXPECT_LT(slope.stats().arena_bytes, kCount * kCount);
  EXPECT_LT(memory_stats().bytes_in_use - bytes_before, kCount * kCount);
}

TEST(GeneratedCode, TheGradientOfAnUpdateInALoopNeedsNoSecondTable) {
  if (detail::cpu::generated_vector_bytes() == 0) GTEST_SKIP();
  const auto total = [](const Tensor& x) {
    const auto step = [](const Tensor& table, const Tensor& i) { return put(table, i, 2 * take(table, i - 1)); };
    return sum(foldl_init(step, arange(1, 4), x));
  };
  const auto slope = jit(grad(total));
  const Tensor gradient = slope(ones({10'000}));
  EXPECT_TRUE(holds(slice(gradient, 0, 0, 5), {15, 0, 0, 0, 1}));
  EXPECT_LT(slope.stats().arena_bytes, 10'000);
}

}  // namespace
}  // namespace weft::test
