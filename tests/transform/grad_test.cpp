#include <pthread.h>

#include <cmath>
#include <future>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor x_sin_x(const Tensor& x) { return sum(sin(x) * x); }

void run_on_a_small_stack(std::function<void()> action) {
  pthread_attr_t attributes;
  ASSERT_EQ(pthread_attr_init(&attributes), 0);
  ASSERT_EQ(pthread_attr_setstacksize(&attributes, std::size_t{512} << 10), 0);
  const auto start = [](void* argument) -> void* {
    EXPECT_NO_THROW((*static_cast<std::function<void()>*>(argument))());
    return nullptr;
  };
  pthread_t thread{};
  ASSERT_EQ(pthread_create(&thread, &attributes, start, &action), 0);
  pthread_join(thread, nullptr);
  pthread_attr_destroy(&attributes);
}

/// x (1 + 1e-6)^500000 plus a constant, in a million ops.
Tensor long_chain(const Tensor& x) {
  Tensor y = x;
  for (int i = 0; i < 500'000; ++i) y = y * (1 + 1e-6) + 1e-6;
  return y;
}

TEST(Grad, GivesTheValueAndTheSlope) {
  const Tensor x = tensor<double>({1, 2, 3});
  const auto [value, slope] = value_and_grad(x_sin_x)(x);
  EXPECT_TRUE(is_close(value, x_sin_x(x)));
  EXPECT_TRUE(is_close(slope, sin(x) + x * cos(x)));
  EXPECT_TRUE(is_equal(grad(x_sin_x)(x), slope));
}

TEST(Grad, TakesAnOverloadedName) { EXPECT_TRUE(is_equal(grad(tanh)(scalar(0.0)), scalar(1.0))); }

TEST(Grad, NestsToAnyOrder) {
  const Tensor third = grad(grad(grad(x_sin_x)))(scalar(0.5));
  EXPECT_TRUE(is_close(third, scalar(-3 * std::sin(0.5) - 0.5 * std::cos(0.5))));
}

TEST(Grad, DoesNotConfuseNestedVariables) {
  const auto outer = [](const Tensor& x) { return x * grad([&](const Tensor& y) { return x + y; })(scalar(1.0)); };
  const auto same_point = [](const Tensor& x) { return x * grad([&](const Tensor& y) { return x * y; })(x); };
  EXPECT_TRUE(holds(grad(outer)(scalar(1.0)), {1}));
  EXPECT_TRUE(holds(jit(grad(outer))(scalar(1.0)), {1}));
  EXPECT_TRUE(holds(grad(same_point)(scalar(3.0)), {6}));
  EXPECT_TRUE(holds(jit(grad(same_point))(scalar(3.0)), {6}));
}

TEST(Grad, DifferentiatesTheValueOfAnInnerCall) {
  const auto f = [](const Tensor& x) {
    const auto [value, slope] = value_and_grad([](const Tensor& y) { return y * y * y; })(x);
    return value + slope;
  };
  EXPECT_TRUE(holds(grad(f)(scalar(2.0)), {24}));
}

TEST(Grad, TreatsLaterArgumentsAsConstantsEvenIfTheyAreTheSameTensor) {
  const Tensor x = scalar(3.0);
  EXPECT_TRUE(holds(grad([](const Tensor& a, const Tensor& b, int power) { return a * pow(b, power); })(x, x, 2), {9}));
}

TEST(Grad, KeepsApartLeavesThatAreTheSameTensor) {
  const Tensor x = scalar(1.0);
  const Tensors slopes = grad([](const Tensors& v) { return 3 * v[0] + 13 * v[1]; })(Tensors{x, x});
  EXPECT_TRUE(holds(stack(slopes), {3, 13}));
}

TEST(Grad, CarriesOutFurtherResults) {
  const auto pair = [](const Tensor& x) { return std::pair{x * x, x + 1}; };
  const auto triple = [](const Tensor& x) { return std::tuple{x * x, Tree{{"twice", x * 2}}, 7}; };
  const auto [slope, successor] = grad(pair)(scalar(3.0));
  const auto [same_slope, tree, number] = grad(triple)(scalar(3.0));
  const auto [result, slope_again] = value_and_grad(pair)(scalar(3.0));
  EXPECT_TRUE(
      holds(stack({slope, successor, same_slope, tree.at("twice"), result.first, slope_again}), {6, 4, 6, 6, 9, 6}));
  EXPECT_EQ(number, 7);
}

TEST(Grad, GivesZerosForUnreachedAndIntegerLeaves) {
  const Tree x{{"used", scalar(2.0)}, {"unused", ones({2})}, {"count", scalar(3)}};
  const Tree slopes = grad([](const Tree& t) { return t.at("used") * t.at("count"); })(x);
  EXPECT_TRUE(trees_close(slopes, {{"used", scalar(3.0)}, {"unused", zeros({2})}, {"count", scalar(0)}}, 0));
  EXPECT_TRUE(is_equal(grad([](const Tensor& /*x*/) { return scalar(1.0); })(ones({2})), zeros({2})));
}

TEST(Grad, HasTheDtypeOfItsArgument) {
  const auto f = [](const Tensor& x) { return sum(x * tensor<double>({2, 3}), 0, {.keepdims = true}); };
  EXPECT_TRUE(is_equal(grad(f)(ones({2})), tensor<float>({2, 3})));
}

TEST(Grad, LetsTheFunctionBranchOnValues) {
  const auto f = grad([](const Tensor& x) { return x.item<double>() > 0 ? x * x : -x; });
  EXPECT_TRUE(holds(stack({f(scalar(3.0)), f(scalar(-3.0))}), {6, -1}));
}

TEST(Grad, StopGradientHoldsATreeConstantAtEveryOrder) {
  const auto f = [](const Tensor& x) { return x * x * stop_gradient(Tree{{"x", x}}).at("x"); };
  EXPECT_TRUE(holds(grad(f)(scalar(3.0)), {18}));
  EXPECT_TRUE(holds(grad(grad(f))(scalar(3.0)), {6}));
}

TEST(Grad, AnEscapedVariableIsAPlainTensor) {
  Tensor escaped;
  grad([&](const Tensor& x) { return escaped = x * x; })(scalar(3.0));
  EXPECT_TRUE(holds(escaped + 1, {10}));
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return x * escaped; })(escaped), {9}));
}

TEST(Grad, RefusesALossThatIsNotOneFloat) {
  EXPECT_ERROR(grad(sin)(ones({2, 3})), "grad", "[2, 3]");
  EXPECT_ERROR(grad([](const Tensor& x) { return argmax(x); })(ones({2})), "grad", "int64");
}

TEST(Grad, PassesOnAnExceptionAndLeaksNothing) {
  const auto failing = grad([](const Tensor& x) -> Tensor { throw std::domain_error(to_string(sin(x).spec())); });
  const auto attempt = [&] { EXPECT_THROW(grad(failing)(scalar(1.0)), std::domain_error); };
  attempt();
  EXPECT_EQ(count_retained_allocations(attempt), 0);
  EXPECT_TRUE(holds(grad(square)(scalar(3.0)), {6}));
}

TEST(Grad, ALoopHoldsNoGraphFromEarlierSteps) {
  Tensor x = tensor<double>({1, 2, 3});
  const auto descend = [&] {
    for (int step = 0; step < 100; ++step) {
      const auto [value, slope] = value_and_grad(x_sin_x)(x);
      x -= 1e-3 * slope * value;
    }
  };
  descend();
  EXPECT_EQ(count_retained_allocations(descend), 0);
}

TEST(Grad, VisitsASharedValueOnce) {
  // There are 2^200 paths from the result to x.
  const auto f = [](Tensor x) {
    for (int i = 0; i < 200; ++i) x = (x + x) / 2;
    return x;
  };
  EXPECT_TRUE(holds(grad(f)(scalar(1.0)), {1}));
}

TEST(Grad, ThreadsMayDifferentiateOverOneGraph) {
  const auto f = [](const Tensor& w) {
    const Tensor shared = sin(w);
    const auto inner = [&] { return grad([&](const Tensor& y) { return sum(y * y * shared); })(w); };
    auto first = std::async(std::launch::async, inner);
    auto second = std::async(std::launch::async, inner);
    return sum(first.get() + second.get());
  };
  const Tensor w = sample({50}, DType::f64);
  for (int repeat = 0; repeat < 20; ++repeat) EXPECT_TRUE(is_close(grad(f)(w), 4 * (sin(w) + w * cos(w))));
}

TEST(MillionOpChain, IsDifferentiatedAndDroppedOnASmallStack) {
  run_on_a_small_stack([] { EXPECT_TRUE(holds(grad(long_chain)(scalar(1.0)), {std::pow(1 + 1e-6, 500'000)}, 1e-9)); });
}

TEST(MillionOpChain, IsCompiledAndDroppedOnASmallStack) {
  run_on_a_small_stack(
      [] { EXPECT_TRUE(holds(jit(long_chain)(scalar(1.0)), {2 * std::pow(1 + 1e-6, 500'000) - 1}, 1e-9)); });
}

}  // namespace
}  // namespace weft::test
