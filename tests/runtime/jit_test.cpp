#include <sstream>
#include <thread>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor layer(const Tensor& w, const Tensor& x) { return tanh(matmul(x, w)); }
Tensor doubled(const Tensor& x) { return x * 2; }

struct Scaled {
  Tensor value;
  double factor = 1;
  WEFT_FIELDS(value, factor)
};

struct Settings {
  int power = 1;
  bool operator==(const Settings&) const = default;
};

TEST(Jit, TracesOnceAndReplaysOnNewValues) {
  int calls = 0;
  const auto fast = jit([&](const Tensor& w, const Tensor& x) {
    ++calls;
    return layer(w, x);
  });
  for (const std::uint64_t seed : {1, 2, 3}) {
    const Tensor w = sample({8, 10}, DType::f32, seed);
    const Tensor x = sample({32, 8}, DType::f32, seed);
    EXPECT_TRUE(is_close(fast(w, x), layer(w, x)));
  }
  EXPECT_EQ(calls, 2);  // the second call checks the trace
  EXPECT_EQ(fast.stats().traces, 1);
}

TEST(Jit, TreatsFilledAndStridedArgumentsAsData) {
  const auto fast = jit(doubled);
  for (const Tensor& x : {ones({2, 2}), zeros({2, 2}), sample({2, 2}), transpose(sample({2, 2}))}) {
    EXPECT_TRUE(is_equal(fast(x), doubled(x)));
  }
  EXPECT_EQ(fast.stats().traces, 1);
}

TEST(Jit, DoesNotAssumeThatArgumentsStayTheSameTensor) {
  const auto difference = jit([](const Tensor& a, const Tensor& b) { return a - b; });
  const Tensor x = tensor<float>({5});
  EXPECT_TRUE(holds(difference(x, x), {0}));
  EXPECT_TRUE(holds(difference(x, tensor<float>({2})), {3}));
}

TEST(Jit, RetracesForANewShapeOrDtypeAndSaysWhy) {
  const auto fast = jit([](const Tree& tree) { return doubled(tree.at("inner.x")); });
  fast(Tree{{"inner.x", ones({2})}});
  fast(Tree{{"inner.x", ones({3})}});
  EXPECT_TRUE(mentions(fast.stats().retrace_reason, {"inner.x", "[2]", "[3]"}));
  EXPECT_EQ(fast(Tree{{"inner.x", ones({3}, DType::f64)}}).dtype(), DType::f64);
  EXPECT_TRUE(mentions(fast.stats().retrace_reason, {"float32", "float64"}));
  fast(Tree{{"inner.x", ones({2})}});
  EXPECT_EQ(fast.stats().traces, 3);
  EXPECT_EQ(fast.stats().cached, 3);
}

TEST(Jit, RetracesWhenAPlainFieldOrArgumentChanges) {
  const auto fast =
      jit([](const Scaled& s, const Settings& settings) { return pow(s.value * s.factor, settings.power); });
  EXPECT_TRUE(holds(fast(Scaled{scalar(1.0), 2}, Settings{1}), {2}));
  EXPECT_TRUE(holds(fast(Scaled{scalar(1.0), 3}, Settings{1}), {3}));
  EXPECT_TRUE(holds(fast(Scaled{scalar(1.0), 3}, Settings{2}), {9}));
  EXPECT_TRUE(holds(fast(Scaled{scalar(2.0), 3}, Settings{2}), {36}));
  EXPECT_EQ(fast.stats().traces, 3);
}

TEST(Jit, ComparesFloatArgumentsByTheirBits) {
  const auto over = jit([](const Tensor& x, double divisor) { return x / divisor; });
  EXPECT_TRUE(holds(over(scalar(1.0), 0.0), {kInfinity}));
  EXPECT_TRUE(holds(over(scalar(1.0), -0.0), {-kInfinity}));
  over(scalar(1.0), kNaN);
  over(scalar(1.0), kNaN);
  EXPECT_EQ(over.stats().traces, 3);
}

TEST(Jit, RetracesWhenATreesNamesOrValuesChange) {
  const auto fast = jit([](const Tree& t) { return std::get<bool>(t.value("on")) ? t.at("a") : t.at("b"); });
  EXPECT_TRUE(holds(fast(Tree{{"on", true}, {"a", scalar(1)}, {"b", scalar(2)}}), {1}));
  EXPECT_TRUE(holds(fast(Tree{{"on", true}, {"b", scalar(1)}, {"a", scalar(2)}}), {2}));
  EXPECT_TRUE(holds(fast(Tree{{"on", false}, {"b", scalar(1)}, {"a", scalar(2)}}), {1}));
}

TEST(Jit, CopiesShareOneCache) {
  const auto original = jit(tanh);
  const Function copy = original;
  copy(ones({2}));
  EXPECT_EQ(original.stats().traces, 1);
}

TEST(Jit, EvictsTheLeastRecentlyUsedSignature) {
  const auto fast = jit(doubled);
  for (int size = 1; size <= 64; ++size) fast(ones({size}));
  fast(ones({1}));
  fast(ones({65}));
  fast(ones({1}));
  EXPECT_EQ(fast.stats().traces, 65);
  fast(ones({2}));
  EXPECT_EQ(fast.stats().traces, 66);
}

TEST(Jit, KeepsBoundedMemoryOverTenThousandBatchSizes) {
  const auto fast = jit(doubled);
  const auto call_with_sizes = [&](int first, int last) {
    // Contiguous arguments need no eager copy, whose own bounded cache is as full as earlier tests left it.
    for (int size = first; size <= last; ++size) fast(tensor(std::vector<float>(size)));
  };
  const std::ptrdiff_t when_full = count_retained_allocations([&] { call_with_sizes(1, 100); });
  EXPECT_LT(count_retained_allocations([&] { call_with_sizes(101, 10'000); }), when_full);
  EXPECT_EQ(fast.stats().cached, 64);
}

TEST(Jit, ReturnsInputsConstantsViewsAndDuplicates) {
  const Tensor captured = tensor<float>({7, 8});
  const auto f = [&](const Tensor& x) {
    const Tensor y = exp(x);
    return Tensors{x, y, y, transpose(y), y[1], broadcast_to(y, {3, 2, 2}), transpose(x), captured, zeros({2})};
  };
  const auto fast = jit(f);
  const Tensors first = fast(sample({2, 2}, DType::f32, 1));
  const Tensors second = fast(sample({2, 2}, DType::f32, 2));
  EXPECT_TRUE(all_close(first, f(sample({2, 2}, DType::f32, 1)), 1e-6));
  EXPECT_TRUE(all_close(second, f(sample({2, 2}, DType::f32, 2)), 1e-6));
}

TEST(Jit, TakesAFunctionWithoutArgumentsOrTensorResults) {
  EXPECT_TRUE(holds(jit([] { return arange(3) * 2; })(), {0, 2, 4}));
  EXPECT_EQ(jit([](const Tensor& x) { return x.size(); })(ones({2, 3})), 6);
}

TEST(Jit, NeverCachesATraceThatCapturedAVariable) {
  Tensor captured;
  const auto fast = jit([&](const Tensor& x) { return x * captured * captured; });
  const auto slope = grad([&](const Tensor& w) {
    captured = w;
    return fast(scalar(10.0));
  });
  EXPECT_TRUE(holds(slope(scalar(1.0)), {20}));
  EXPECT_TRUE(holds(slope(scalar(2.0)), {40}));
  EXPECT_TRUE(holds(jit(slope)(scalar(3.0)), {60}));
}

TEST(Jit, NestsInsideItselfAndGrad) {
  const auto cube = jit([](const Tensor& x) { return x * x * x; });
  const auto capturing = [&](const Tensor& x) { return jit([&](const Tensor& y) { return cube(x) + y; })(x); };
  EXPECT_TRUE(holds(cube(scalar(2.0)), {8}));
  EXPECT_TRUE(holds(jit(capturing)(scalar(2.0)), {10}));
  EXPECT_TRUE(holds(grad(jit(grad(jit(capturing))))(scalar(2.0)), {12}));
  EXPECT_EQ(cube.stats().traces, 1);
}

TEST(Jit, RefusesToReadATracedValue) {
  const auto branching = jit([](const Tensor& x) { return (x > 0).item<bool>() ? x : -x; });
  EXPECT_ERROR(branching(scalar(1.0)), "where");
  EXPECT_EQ(branching.stats().cached, 0);
}

TEST(Jit, AnEscapedPlaceholderThrowsWhenUsed) {
  Tensor escaped;
  jit([&](const Tensor& x) { return escaped = x + 1; })(scalar(1.0));
  EXPECT_ERROR(escaped.item<double>(), "placeholder");
  EXPECT_ERROR(escaped * 2, "placeholder");
  EXPECT_ERROR(jit(doubled)(escaped), "placeholder");
  EXPECT_ERROR(jit([&](const Tensor& x) { return x + escaped; })(scalar(1.0)), "placeholder");
  EXPECT_ERROR(jit([&](const Tensor& /*x*/) { return escaped; })(scalar(1.0)), "placeholder");
}

TEST(Jit, PassesOnAnExceptionAndCachesNothing) {
  bool broken = true;
  const auto fast = jit([&](const Tensor& x) {
    Tensor y = doubled(x);
    if (broken) throw std::domain_error("broken");
    return y;
  });
  EXPECT_THROW(fast(scalar(1.0)), std::domain_error);
  EXPECT_EQ(fast.stats().cached, 0);
  broken = false;
  EXPECT_TRUE(holds(fast(scalar(1.0)), {2}));
}

TEST(Jit, ServesSeveralThreadsAtOnce) {
  const auto two_layers = [](const Tensor& w, const Tensor& x) { return softmax(layer(w, layer(w, x))); };
  const auto fast = jit(two_layers);
  const Tensor w = sample({32, 32}, DType::f64);
  std::vector<std::jthread> threads;
  threads.reserve(4);
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      for (int call = 0; call < 200; ++call) {
        const Tensor x = sample({8 + call % 3, 32}, DType::f64, seed);
        ASSERT_TRUE(is_close(fast(w, x), two_layers(w, x)));
      }
    });
  }
  threads.clear();
  EXPECT_EQ(fast.stats().cached, 3);
}

TEST(MakeProgram, ListsTheOpsAndSpecsBeforeSimplification) {
  std::ostringstream out;
  out << make_program(layer, placeholder({4, 2}), placeholder({1, 4}));
  EXPECT_TRUE(mentions(out.str(), {"matmul", "tanh", "float32[4, 2]", "float32[1, 2]"}));
  EXPECT_TRUE(mentions(to_string(make_program([](const Tensor& x) { return -(-x); }, ones({2}))), {"negative"}));
}

}  // namespace
}  // namespace weft::test
