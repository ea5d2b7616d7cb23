#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Pair = std::pair<Tensor, Tensor>;

std::vector<Spec> like_first(std::span<const Spec> in) { return {in[0]}; }

const auto kHalve = host_op("halve", like_first, [](std::span<const Tensor> in, std::span<Output> out) {
  std::ranges::transform(in[0].to_vector<double>(), out[0].span<double>().begin(), [](double x) { return x / 2; });
});

Tensor halve(const Tensor& x) { return kHalve({x})[0]; }

TEST(HostOp, RunsUnderEveryTransform) {
  const Tensor x = sample({3, 2}, DType::f64);
  EXPECT_TRUE(is_equal(halve(transpose(x)), transpose(x) / 2));
  EXPECT_TRUE(is_equal(jit([](const Tensor& y) { return halve(transpose(y) * 4) + 1; })(x), transpose(x) * 2 + 1));
  EXPECT_TRUE(is_equal(jit(vmap(vmap(halve)))(x), x / 2));
  EXPECT_EQ(eval_shape(halve)(x).spec(), x.spec());
  EXPECT_TRUE(holds(while_loop([](const Tensor& y) { return y > 1; }, halve, scalar(6.0)), {0.75}));
}

TEST(HostOp, MayHaveSeveralResultsAndUseTheLibrary) {
  const auto extremes = host_op(
      "extremes", [](std::span<const Spec>) { return std::vector<Spec>{{{}, DType::f32}, {{}, DType::i64}}; },
      [](std::span<const Tensor> in, std::span<Output> out) {
        out[0].span<float>()[0] = jit([](const Tensor& x) { return max(exp(x)); })(in[0]).item<float>();
        out[1].span<std::int64_t>()[0] = argmax(in[0]).item<std::int64_t>();
      });
  const Tensors results = jit([&](const Tensor& x) { return extremes({x - 5}); })(tensor<float>({1, 5, 2}));
  EXPECT_TRUE(all_close(results, {scalar(1.0F), scalar(std::int64_t{1})}, 0));
}

TEST(HostOp, AMissingRuleThrows) {
  EXPECT_ERROR(grad(halve)(scalar(1.0)), "halve", "custom_vjp");
  EXPECT_ERROR(jvp(halve, scalar(1.0), scalar(1.0)), "halve", "custom_jvp");
  EXPECT_TRUE(holds(grad([](const Tensor& x) { return x * halve(stop_gradient(x)); })(scalar(3.0)), {1.5}));
}

TEST(HostOp, ItsExceptionReachesTheCallerAndThePlanStaysUsable) {
  const auto picky = host_op("picky", like_first, [](std::span<const Tensor> in, std::span<Output> out) {
    if (in[0].item<double>() < 0) throw std::domain_error("negative");
    out[0].span<double>()[0] = 1;
  });
  const auto each = jit(vmap([&](const Tensor& x) { return picky({x})[0] + x; }));
  EXPECT_THROW(each(tensor<double>({1, -1})), std::domain_error);
  EXPECT_TRUE(holds(each(tensor<double>({1, 2})), {2, 3}));
  EXPECT_ERROR(halve(ones({2})), "Output::span", "float32", "float64");
}

TEST(CustomVjp, GivesAHostOpBothModesAtEveryOrder) {
  const auto solver = custom_vjp([](const Tensor& b) { return Pair{halve(b), b}; },
                                 [](const Tensor&, const Tensor& dy) { return halve(dy); });
  check_grads(solver, tensor<double>({1, 2}), {.order = 1, .forward = false});
  // Forward mode needs the derivative of the rule, and this rule calls a bare host op.
  EXPECT_ERROR(jvp(solver, scalar(1.0), scalar(1.0)), "halve", "no derivative");

  struct Linear {
    Tensor operator()(const Tensor& x) const {
      return custom_vjp([](const Tensor& b) { return std::pair{halve(b), std::tuple<>()}; },
                        [](std::tuple<>, const Tensor& dy) { return Linear()(dy); })(x);
    }
  };
  const auto f = [](const Tensor& x) { return sin(Linear()(x * x)); };
  check_grads(f, tensor<double>({1, 2}), {.order = 3});
  check_grads(jit(vmap(f)), tensor<double>({1, 2}), {.order = 2});
}

TEST(CustomVjp, SurvivesJitVmapAndScanInEitherOrder) {
  const auto clipped = custom_vjp([](const Tensor& x) { return Pair{x, x}; },
                                  [](const Tensor&, const Tensor& dy) { return clip(dy, -1, 1); });
  const auto f = [&](const Tensor& x) { return clipped(x) * 5; };
  const Tensor x = tensor<double>({1, 2});
  const auto total = [](const Function& g) { return [g](const Tensor& y) { return sum(g(y)); }; };
  const auto scanned = [&](const Tensor& y) {
    return scan([&](const Tensor& carry, const Tensor& z) { return Pair{carry, f(z)}; }, y, y).second;
  };
  for (const Function& g : {Function(f), Function(jit(f)), Function(vmap(f)), Function(scanned)}) {
    EXPECT_TRUE(holds(grad(total(g))(x), {1, 1}));
    EXPECT_TRUE(holds(jit(grad(total(g)))(x), {1, 1}));
  }
}

TEST(CustomVjp, TakesSeveralArgumentsAndZeroCotangents) {
  const auto f = custom_vjp([](const Tensor& a, const Tensor& b, int) { return std::pair{Pair{a * b, a}, b}; },
                            [](const Tensor& b, const Pair& dy) { return std::tuple{dy.first * b, Tensor()}; });
  const Tensors slopes =
      grad([&](const Tensors& in) { return f(in[0], in[1], 3).first; })(Tensors{ones({}), full({}, 7)});
  EXPECT_TRUE(holds(slopes[0], {7}));
  EXPECT_TRUE(holds(slopes[1], {0}));
}

TEST(CustomVjp, NamesWhatIsWrong) {
  const auto misshapen =
      custom_vjp([](const Tensor& x) { return Pair{sum(x), x}; }, [](const Tensor&, const Tensor& dy) { return dy; });
  EXPECT_ERROR(grad(misshapen)(ones({3})), "custom_vjp", "[]", "[3]");
  const auto capturing = [](const Tensor& w) {
    return custom_vjp([=](const Tensor& x) { return Pair{x * w, x}; },
                      [](const Tensor&, const Tensor& dy) { return dy; })(w + 1);
  };
  EXPECT_ERROR(grad(capturing)(ones({})), "custom_vjp", "captured", "argument");
}

TEST(CustomJvp, PassesAGradientStraightThrough) {
  const auto rounded = custom_jvp(sign, [](const Tensor&, const Tensor& dx) { return dx; });
  const auto f = [&](const Tensor& x) { return rounded(x) * x; };
  EXPECT_TRUE(holds(f(scalar(-3.0)), {3}));
  EXPECT_TRUE(holds(grad(f)(scalar(-3.0)), {-4}));
  EXPECT_TRUE(holds(jvp(jit(f), scalar(-3.0), scalar(1.0)).second, {-4}));
  EXPECT_TRUE(holds(grad(grad(f))(scalar(-3.0)), {2}));
}

TEST(CustomJvp, ItsRuleMayCaptureATracedValue) {
  const auto scaled = jit([](const Tensor& x, const Tensor& slope) {
    return custom_jvp(floor, [=](const Tensor&, const Tensor& dx) { return dx * slope; })(x);
  });
  EXPECT_TRUE(holds(grad(scaled)(scalar(1.5), scalar(3.0)), {3}));
  EXPECT_TRUE(holds(grad(scaled)(scalar(1.5), scalar(4.0)), {4}));
}

TEST(Checkpoint, KeepsRandomMasksAndFurtherResults) {
  const auto block = [](const Tensor& x, const Tensor& key) {
    const Tensor centred = x - mean(x, 0);
    const Tensor kept = where(random::bernoulli(key, 0.5, x.shape()), centred / sqrt(mean(square(centred), 0)), 0);
    return Pair{weighted_sum(kept), mean(x, 0)};
  };
  const Tensor x = sample({5, 3}, DType::f64);
  const auto [slope, state] = grad(block)(x, random::key(1));
  for (const Pair& found :
       {grad(checkpoint(block))(x, random::key(1)), jit(grad(checkpoint(block)))(x, random::key(1))}) {
    EXPECT_TRUE(all_close({found.first, found.second}, {slope, state}, 1e-12));
  }
}

TEST(Checkpoint, TradesMemoryForWork) {
  const auto arena_bytes = [](bool recomputes) {
    const auto slope = jit(grad([&](const Tensor& w, Tensor x) {
      const Function block = [&](Tensor y) {
        for (int layer = 0; layer < 8; ++layer) y = tanh(matmul(y, w));
        return y;
      };
      for (int index = 0; index < 8; ++index) x = recomputes ? checkpoint(block)(x) : block(x);
      return sum(x);
    }));
    slope(sample({16, 16}), sample({512, 16}));
    return slope.stats().arena_bytes;
  };
  EXPECT_LT(arena_bytes(true), arena_bytes(false) / 2);
}

TEST(CheckGrads, FindsAWrongRuleAtTheOrderWhereItIsWrong) {
  const Tensor x = tensor<double>({1, 2});
  EXPECT_ERROR(check_grads(custom_jvp(sin, [](const Tensor&, const Tensor& dx) { return dx; }), x), "order 1");
  const auto shallow = custom_jvp(sin, [](const Tensor& y, const Tensor& dx) { return stop_gradient(cos(y)) * dx; });
  check_grads(shallow, x, {.order = 1});
  EXPECT_ERROR(check_grads(shallow, x), "order 2", "forward over forward");
  check_grads(tanh, x.to(DType::f32));
  EXPECT_ERROR(check_grads(tanh, x, {.order = 0}), "nothing to check");
}

}  // namespace
}  // namespace weft::test
