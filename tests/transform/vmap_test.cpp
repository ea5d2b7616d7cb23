#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor times(const Tensor& a, const Tensor& b) { return a * b; }

TEST(Vmap, TakesAnAxisPerArgumentAndOneForTheResult) {
  const Tensor w = sample({3});
  const Tensor x = sample({3, 5}, DType::f32, 1);
  EXPECT_TRUE(is_equal(vmap(times, {.in = {std::nullopt, 1}})(w, x), w * transpose(x)));
  EXPECT_TRUE(is_equal(vmap(times, {.in = {std::nullopt, -1}, .out = -1})(w, x), reshape(w, {3, 1}) * x));
  const auto outer = vmap(vmap(times, {.in = {std::nullopt, 0}}), {.in = {0, std::nullopt}});
  EXPECT_TRUE(holds(outer(tensor<int>({1, 2}), tensor<int>({3, 4, 5})), {3, 4, 5, 6, 8, 10}));
}

TEST(Vmap, TakesTreesAndPlainValuesAndRepeatsWhatDoesNotVary) {
  const auto f = [](const Tree& p, double scale) { return std::pair{p.at("a") * scale + sum(p.at("b")), ones({2})}; };
  const auto [values, constant] = vmap(f)(Tree{{"a", tensor<float>({1, 2, 3})}, {"b", ones({3, 4})}}, 2.0);
  EXPECT_TRUE(holds(values, {6, 8, 10}));
  EXPECT_TRUE(is_equal(constant, ones({3, 2})));
}

TEST(Vmap, TakesAnEmptyBatch) {
  const auto f = [](const Tensor& x) { return max(x); };
  EXPECT_EQ(vmap(f)(zeros({0, 3})).shape(), Shape{0});
  EXPECT_EQ(jit(vmap(grad(f)))(zeros({0, 3})).shape(), (Shape{0, 3}));
}

TEST(Vmap, DrawsWhatEachKeyDrawsAlone) {
  const auto draw = [](const Tensor& key) { return random::normal(key, {3}); };
  const auto [first, second] = random::split<2>(random::key(1));
  EXPECT_TRUE(is_equal(vmap(draw)(stack({first, second})), stack({draw(first), draw(second)})));
}

TEST(Vmap, CompilesToTheKernelsOfHandWrittenBatching) {
  const Tensor w = sample({8, 8});
  const auto mapped = jit(vmap([&](const Tensor& x) { return tanh(matmul(w, x)); }));
  const Tensor x = sample({64, 8}, DType::f32, 1);
  EXPECT_TRUE(is_close(mapped(x), tanh(matmul(x, transpose(w)))));
  EXPECT_EQ(mapped.stats().kernels, 1U);
}

TEST(Vmap, NamesWhatIsWrong) {
  EXPECT_ERROR(vmap(times)(ones({2}), ones({3})), "vmap", "2 examples", "[3]");
  EXPECT_ERROR(vmap(times, {.in = {0}})(ones({2}), ones({2})), "1 entries", "2 arguments");
  EXPECT_ERROR(vmap(sin)(ones({})), "vmap", "argument 0");
  EXPECT_ERROR(vmap(sin, {.out = 1})(ones({2})), "vmap", "result");
  EXPECT_ERROR(vmap(sin, {.in = {std::nullopt}})(ones({2})), "no tensor is mapped");
  EXPECT_ERROR(vmap([](const Tensor& x) { return x.item<float>() > 0 ? x : -x; })(ones({2})), "placeholder", "cond");
  Tensor deepest = ones({});
  while (deepest.rank() < kMaxRank) deepest = expand_dims(deepest, 0);
  EXPECT_ERROR(vmap([](const Tensor& x) { return expand_dims(x, 0); })(deepest), std::to_string(kMaxRank));
}

}  // namespace
}  // namespace weft::test
