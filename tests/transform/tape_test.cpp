// Many of the values are those of gad's own tests.

#include <cmath>
#include <thread>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(Tape, GivesEachVariableItsShareOfTheSeed) {
  const Tensor a = variable(scalar(3.0));
  const Tensor b = variable(scalar(2.0));
  const Gradients store = gradients(a + b, {.seed = scalar(5)});
  EXPECT_TRUE(is_equal(store[a], scalar(5.0)));
  EXPECT_TRUE(is_equal(store[b], scalar(5.0)));

  const Tensor total = add_all({a, b, scalar(1.0), a});
  EXPECT_TRUE(holds(total, {9}));
  EXPECT_TRUE(all_close(gradients(total)[Tensors{a, b}], {scalar(2.0), scalar(1.0)}, 0));
}

TEST(Tape, RepeatedAndConcurrentPassesAgree) {
  const Tensor a = variable(scalar(3.0));
  const Tensor y = a + a * a;
  EXPECT_TRUE(holds(y, {12}));
  const auto passes = [&](double seed) {
    for (int repeat = 0; repeat < 200; ++repeat) {
      EXPECT_TRUE(holds(gradients(y, {.seed = scalar(seed), .record = repeat % 2 == 0})[a], {7 * seed}));
    }
  };
  const std::jthread other(passes, 2);
  passes(1);
}

TEST(Tape, GoesToAnyOrderAndSaysWhatWasNotReached) {
  for (const bool as_matrices : {false, true}) {
    const Shape shape = as_matrices ? Shape{1, 1} : Shape{};
    const auto times = [&](const Tensor& a, const Tensor& b) { return as_matrices ? matmul(a, b) : a * b; };
    const Tensor x = variable(full(shape, 1, DType::f64));
    const Tensor y = variable(full(shape, 0.4, DType::f64));
    const auto pass = [](const Tensor& z) { return gradients(z, {.record = true}); };
    const Gradients first = pass(times(times(x, y), y));
    const Gradients of_x = pass(first[x]);
    const Gradients of_y = pass(first[y]);
    EXPECT_FALSE(of_x.reached(x));
    EXPECT_TRUE(holds(of_x[x], {0}));
    EXPECT_TRUE(holds(of_x[y], {0.8}));
    EXPECT_TRUE(holds(of_y[x], {0.8}));
    EXPECT_TRUE(holds(of_y[y], {2}));
    EXPECT_FALSE(pass(of_x[y]).reached(x));
    EXPECT_TRUE(holds(pass(of_x[y])[y], {2}));
  }
}

TEST(Tape, RecordsOnlyWhenAskedButNeverHidesFromGrad) {
  const Tensor p = variable(scalar(3.0));
  EXPECT_ERROR(gradients(gradients(p * p * p)[p]).reached(p), ".record");
  const auto inner = [](const Tensor& w) {
    const Tensor q = variable(scalar(2.0));
    return gradients(w * w * q * q)[q];
  };
  EXPECT_TRUE(holds(grad(inner)(scalar(3.0)), {24}));
  EXPECT_TRUE(holds(jit(grad(inner))(scalar(3.0)), {24}));
  EXPECT_TRUE(holds(gradients(grad([](const Tensor& x) { return x * x * x; })(p))[p], {18}));
}

TEST(Tape, DifferentiatesIntegers) {
  const Tensor a = variable(scalar(2));
  const Tensor b = variable(scalar(5));
  EXPECT_TRUE(is_equal(pow(a, 3), scalar(8)));
  EXPECT_TRUE(is_equal(gradients(pow(a, 3))[a], scalar(12)));
  EXPECT_TRUE(all_close(gradients(a * b - a)[Tensors{a, b}], {scalar(4), scalar(2)}, 0));
  EXPECT_TRUE(all_close(gradients(minimum(a, b))[Tensors{a, b}], {scalar(1.0F), scalar(0.0F)}, 0));
  EXPECT_TRUE(all_close(gradients(maximum(a, b))[Tensors{a, b}], {scalar(0.0F), scalar(1.0F)}, 0));
  EXPECT_TRUE(is_equal(gradients(abs(-a) + relu(a))[a], scalar(2)));
  EXPECT_TRUE(holds(gradients(a * 0.25)[a], {0.25}));
  for (const Tensor& constant : {zeros_like(a), ones_like(a), sign(a)}) EXPECT_FALSE(gradients(constant).reached(a));
  const Gradients chosen = gradients(where(a >= b, scalar(1), variable(scalar(7))));
  EXPECT_FALSE(chosen.reached(a) || chosen.reached(b));

  const Tensor matrix = variable(tensor<int>({1, 2, 3, 4}, {2, 2}));
  EXPECT_TRUE(holds(gradients(sum(matmul(matrix, matrix)))[matrix], {7, 11, 9, 13}));
}

TEST(Tape, ScalesAnalyticSlopesByTheSeed) {
  const Tensor x = variable(scalar(0.5));
  const std::vector<std::pair<Tensor, double>> slopes{{exp(x), std::exp(0.5)},
                                                      {log(x), 2},
                                                      {log1p(x), 1 / 1.5},
                                                      {sin(x), std::cos(0.5)},
                                                      {reciprocal(x), -4},
                                                      {3 / x, -12},
                                                      {sqrt(x), std::sqrt(0.5)},
                                                      {cos(x), -std::sin(0.5)},
                                                      {pow(-x, 2), 1},
                                                      {pow(4, x), 2 * std::log(4)},
                                                      {tanh(x), 1 / std::pow(std::cosh(0.5), 2)}};
  for (const auto& [y, slope] : slopes)
    EXPECT_TRUE(holds(gradients(y, {.seed = scalar(1.7)})[x], {1.7 * slope}, 1e-14));
}

TEST(Tape, PassesThroughJitLoopsAndCustomRules) {
  const auto cube = jit([](const Tensor& x) {
    return foldl_init([&](const Tensor& y, const Tensor&) { return checkpoint(positive)(y * x); }, zeros({2}), x);
  });
  const Tensor p = variable(scalar(2.0));
  const Tensor slope = gradients(cube(p), {.record = true})[p];
  EXPECT_TRUE(holds(slope, {12}));
  EXPECT_TRUE(holds(gradients(slope)[p], {12}));
  EXPECT_TRUE(holds(gradients(cube(p))[p], {12}));
}

TEST(Tape, ACachedJitSeesEachVariableThatItCaptures) {
  Tensor captured = variable(scalar(2.0));
  const auto scaled = jit([&](const Tensor& x) { return x * captured * captured; });
  EXPECT_TRUE(holds(gradients(scaled(scalar(1.0)))[captured], {4}));
  captured = variable(scalar(5.0));
  EXPECT_TRUE(holds(gradients(scaled(scalar(1.0)))[captured], {10}));
}

TEST(Tape, FreesTheGraphAsItGoesIfGivenTheLastHandle) {
  const Tensor p = variable(scalar(0.5));
  std::weak_ptr<int> late_in_the_graph;
  bool was_freed = false;
  const auto loss = [&] {
    const auto same = [](std::span<const Spec> in) { return std::vector{in[0]}; };
    const auto look = host_op("look", same, [&](std::span<const Tensor> in, std::span<Output> out) {
      was_freed = late_in_the_graph.expired();
      in[0].copy_to(out[0].span<double>());
    });
    const auto token = std::make_shared<int>();
    late_in_the_graph = token;
    const auto hold = host_op("hold", same, [token](std::span<const Tensor> in, std::span<Output> out) {
      in[0].copy_to(out[0].span<double>());
    });
    const auto through = [](const HostOp& op) {
      return custom_vjp([](const Tensor& x) { return std::pair{x, x}; },
                        [op](const Tensor&, const Tensor& dy) { return op({dy})[0]; });
    };
    return through(hold)(through(look)(p) * 2);
  };
  const Tensor kept = loss();
  gradients(kept);
  EXPECT_FALSE(was_freed);
  EXPECT_TRUE(holds(gradients(loss())[p], {2}));
  EXPECT_TRUE(was_freed);
}

TEST(Tape, LearnsAnInverseInFlatMemory) {
  const Tensor a = tensor<float>({1, 1, 0, 2, 0, -2, 1, 1, -1}, {3, 3});
  Tensor w = variable(sample({3, 3}));
  const auto loss = [&] { return sum(square(matmul(a, w) - eye(3))); };
  const auto descend = [&] {
    for (int step = 0; step < 1500; ++step) w = variable(stop_gradient(w - 0.01 * gradients(loss())[w]));
  };
  descend();
  EXPECT_LE(count_retained_allocations(descend), 0);
  EXPECT_LT(loss().item<float>(), 1e-6);
}

TEST(Tape, NamesWhatIsWrong) {
  const Tensor p = variable(ones({2}));
  EXPECT_ERROR(gradients(p * 2), "[2]", "seed");
  EXPECT_ERROR(gradients(p * 2, {.seed = ones({3})}), "[3]", "[2]");
  EXPECT_ERROR(gradients(sum(p))[p * 2], "not a variable");
  EXPECT_ERROR(variable(p > 0), "bool");
}

}  // namespace
}  // namespace weft::test
