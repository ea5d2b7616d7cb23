// Generated machine code against the interpreter and eager ops.

#include "backend/cpu/generated/code_pool.hpp"
#include "support/checks.hpp"
#include "support/guarded_buffer.hpp"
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

}  // namespace
}  // namespace weft::test
