#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

constexpr std::array kModes{Mode::forward, Mode::reverse};

Function derivative(const Function& f, Mode mode) {
  if (mode == Mode::reverse) return grad(f);
  return [f](const Tensor& x) { return jvp(f, x, ones_like(x)).second; };
}

TEST(Nesting, NeverConfusesTwoVariablesOrLosesASecondDerivativeAtZero) {
  for (const Mode outer : kModes) {
    for (const Mode inner : kModes) {
      const auto f = [&](const Tensor& x) { return x * derivative([&](const Tensor& y) { return x + y; }, inner)(x); };
      const auto g = [](const Tensor& x) { return square(sin(x)); };
      EXPECT_TRUE(holds(derivative(f, outer)(scalar(1.0)), {1}));
      EXPECT_TRUE(holds(jit(derivative(f, outer))(scalar(1.0)), {1}));
      EXPECT_TRUE(holds(derivative(derivative(g, inner), outer)(scalar(0.0)), {2}));
      EXPECT_TRUE(holds(jit(derivative(derivative(g, inner), outer))(scalar(0.0)), {2}));
    }
  }
}

TEST(Jvp, TakesAndGivesTrees) {
  const auto f = [](const Tree& p, int power) { return std::pair{pow(p.at("a"), power), p.at("n") * 2}; };
  const auto [value, tangent] =
      jvp(f, Tree{{"a", scalar(2.0)}, {"n", scalar(4)}}, Tree{{"a", scalar(0.5)}, {"n", scalar(1)}}, 3);
  EXPECT_TRUE(all_close({value.first, value.second}, {scalar(8.0), scalar(8)}, 0));
  EXPECT_TRUE(all_close({tangent.first, tangent.second}, {scalar(6.0), scalar(0)}, 0));
  EXPECT_ERROR(jvp(sin, ones({2}), ones({3})), "jvp", "[3]", "[2]");
  EXPECT_ERROR(jvp(f, Tree{{"a", ones({})}}, Tree{{"b", ones({})}}, 3), "jvp", "a", "b");
}

TEST(Vjp, ItsPullbackIsReusableAndDifferentiable) {
  const auto [value, pullback] = vjp(square, tensor<double>({1, 2}));
  EXPECT_TRUE(holds(value, {1, 4}));
  EXPECT_TRUE(holds(pullback(tensor<double>({1, 0})), {2, 0}));
  EXPECT_TRUE(holds(jit(pullback)(tensor<double>({3, 1})), {6, 4}));
  EXPECT_TRUE(holds(vmap(pullback)(eye(2)), {2, 0, 0, 4}));
  EXPECT_TRUE(holds(jvp(pullback, ones({2}), ones({2})).second, {2, 4}));
  EXPECT_ERROR(pullback(ones({3})), "vjp", "[3]", "[2]");
}

TEST(Jacobian, HasTheResultsAxesFirst) {
  const Tensor w = sample({4, 2}, DType::f64);
  const Tensor x = sample({2, 3}, DType::f64, 1);
  const Tensor expected = einsum("ik,jl->ijkl", {w, eye(3, DType::f64)});
  for (const Mode mode : kModes) {
    const auto both = value_and_jacobian([&](const Tensor& y) { return matmul(w, y); }, {.mode = mode});
    EXPECT_TRUE(is_close(both(x).first, matmul(w, x)));
    EXPECT_TRUE(is_close(both(x).second, expected));
    EXPECT_TRUE(is_close(jit(both)(x).second, expected));
    EXPECT_EQ(jacobian(sin, {.mode = mode})(zeros({0, 2})).shape(), (Shape{0, 2, 0, 2}));
  }
}

TEST(Jacobian, FollowsTheStructureOfTrees) {
  const Tree p{{"a", tensor<double>({1, 2})}, {"b", scalar(3.0)}};
  const auto product = [](const Tree& q) { return q.at("a") * q.at("b"); };
  for (const Mode mode : kModes) {
    const Tree blocks = jacobian(product, {.mode = mode})(p);
    EXPECT_TRUE(holds(blocks.at("a"), {3, 0, 0, 3}));
    EXPECT_TRUE(holds(blocks.at("b"), {1, 2}));
    const Tree second = hessian([&](const Tree& q) { return sum(square(product(q))); }, {.mode = mode})(p);
    EXPECT_TRUE(holds(second.at("a.b"), {12, 24}));
    EXPECT_TRUE(holds(second.at("b.b"), {10}));
  }
}

TEST(Hessian, IsRosenbrocks) {
  const auto f = [](const Tensor& x) { return square(1 - x[0]) + 100 * square(x[1] - square(x[0])); };
  const Tensor x = tensor<double>({1, 1});
  EXPECT_TRUE(holds(hessian(f)(x), {802, -400, -400, 200}));
  EXPECT_TRUE(holds(jit(jacobian(grad(f)))(x), {802, -400, -400, 200}));
  EXPECT_TRUE(holds(hvp(f, x, tensor<double>({1, 2})), {2, 0}));
  EXPECT_TRUE(holds(jacobian(hessian(f))(x), {2400, -400, -400, 0, -400, 0, 0, 0}));
}

TEST(BatchedJacobian, IsTheJacobianOfEachExampleAndIsDifferentiable) {
  const Tensor w = sample({3, 2}, DType::f64);
  const Tensor x = sample({5, 3}, DType::f64, 1);
  const auto f = [](const Tensor& y, const Tensor& weight) { return tanh(matmul(y, weight)); };
  for (const Mode mode : kModes) {
    const auto each = batched_jacobian(f, {.mode = mode});
    EXPECT_TRUE(is_close(each(x, w), vmap(jacobian(f), {.in = {0, std::nullopt}})(x, w)));
    check_grads([&](const Tensor& weight) { return each(x, weight); }, w);
  }
  EXPECT_ERROR(batched_jacobian(transpose)(x), "batched_jacobian", "[5, 3]", "[3, 5]");
}

}  // namespace
}  // namespace weft::test
