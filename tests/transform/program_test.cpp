#include <numeric>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor tanh_layer(const Tensor& w, const Tensor& x) { return tanh(matmul(x, w)); }

TEST(EvalShape, ChecksShapesAndComputesNothing) {
  constexpr std::int64_t kHuge = 1 << 20;
  EXPECT_EQ(eval_shape(tanh_layer)(placeholder({kHuge, 10}), placeholder({kHuge, kHuge})).shape(), (Shape{kHuge, 10}));
  const auto loss = [](const Tensor& w, const Tensor& x) { return sum(tanh_layer(w, x)); };
  EXPECT_EQ(eval_shape(hessian(loss))(ones({3, 2}), ones({5, 3})).shape(), (Shape{3, 2, 3, 2}));
  EXPECT_ERROR(eval_shape(tanh_layer)(ones({3, 2}), ones({5, 4})), "matmul", "[5, 4]", "[3, 2]");
  EXPECT_ERROR(eval_shape(tanh_layer)(ones({3, 1}), ones({1, 3})).item<float>(), "placeholder");
  EXPECT_ERROR(eval_shape(add_all)(Tensors()), "add_all");
}

TEST(Program, PrintsLoopsAsTextAndAsGraphviz) {
  const auto f = [](const Tensor& xs) {
    return foldl_init([](const Tensor& a, const Tensor& x) { return sin(a) + x; }, xs, xs[0]);
  };
  const Program program = make_program(f, placeholder({5, 2}));
  EXPECT_TRUE(mentions(to_string(program), {"float32[5, 2]", "foldl_init", "sin"}));
  EXPECT_TRUE(mentions(to_graphviz(program), {"digraph", "->", "foldl_init", "sin"}));
}

TEST(Program, KeepsAUsersNameAsTextInGraphviz) {
  const auto op = host_op("a\"b\\N", [](std::span<const Spec> in) { return std::vector{in[0]}; }, [](auto, auto) {});
  EXPECT_TRUE(mentions(to_graphviz(make_program(op, Tensors{ones({})})), {R"(\"a\\\"b\\\\N\")"}));
}

TEST(Interpret, DifferentiatesSymbolically) {
  const auto symbols = [](const Operation& op, const std::vector<std::string>& in) {
    if (op.name == "fill") return std::to_string(op.value.item<int>());
    return op.name == "add" ? "(" + in[0] + "+" + in[1] + ")" : in[0] + in[1];
  };
  const auto slopes = grad([](const Tensors& in) { return in[0] * (in[0] * in[1]); });
  const Program program = make_program(slopes, Tensors{placeholder({}), placeholder({})});
  EXPECT_EQ(interpret<std::string>(program, {"a", "b"}, symbols), (std::vector<std::string>{"(ab+ab)", "aa"}));
  EXPECT_ERROR(interpret<std::string>(program, {"a"}, symbols), "2 inputs", "1 values");
}

struct Rational {
  Rational(std::int64_t above, std::int64_t below = 1) {
    const std::int64_t common = std::gcd(above, below) * (below < 0 ? -1 : 1);
    top = above / common;
    bottom = below / common;
  }
  bool operator==(const Rational&) const = default;

  std::int64_t top;
  std::int64_t bottom;
};

Rational exactly(const Operation& op, const std::vector<Rational>& in) {
  if (op.name == "fill") return op.value.item<std::int64_t>();
  if (op.name == "reshape") return in[0];
  const auto [a, b] = in.front();
  const auto [c, d] = in.back();
  if (op.name == "negative") return {-a, b};
  if (op.name == "add") return {a * d + c * b, b * d};
  if (op.name == "subtract") return {a * d - c * b, b * d};
  if (op.name == "multiply" || op.name == "mul_or_zero") return {a * c, b * d};
  if (op.name == "divide") return {a * d, b * c};
  throw std::invalid_argument(op.name + " is not rational");
}

TEST(Interpret, DifferentiatesALoopInExactRationals) {
  // Two steps of x -> 1 / (1 + x) make (1 + x) / (2 + x), whose second derivative is -2 / (2 + x)^3.
  const auto f = [](const Tensor& x) {
    return scan([](const Tensor& y) { return std::pair{1 / (1 + y), std::tuple<>()}; }, x, 2).first;
  };
  const auto forward = [](const Function& g) {
    return [g](const Tensor& x) { return jvp(g, x, ones_like(x)).second; };
  };
  for (const Function& second : {Function(forward(forward(f))), Function(grad(grad(f)))}) {
    const Program program = make_program(second, placeholder({})).unrolled();
    EXPECT_EQ(interpret<Rational>(program, {{1, 3}}, exactly)[0], Rational(-54, 343));
  }
}

std::int64_t count_flops(const Program& program) {
  std::int64_t flops = 0;
  interpret(program, std::vector<int>(program.input_count()), [&](const Operation& op, const std::vector<int>&) {
    if (op.name == "matmul") flops += 2 * op.spec.shape.elements() * op.operand_specs[0].shape.back();
    if (op.body) flops += op.steps * count_flops(*op.body);
    return 0;
  });
  return flops;
}

TEST(Interpret, CountsFlops) {
  const auto loss = [](const Tensors& in) { return sum(tanh_layer(in[0], in[1])); };
  const Tensors inputs{placeholder({784, 10}), placeholder({32, 784})};
  EXPECT_EQ(count_flops(make_program(loss, inputs)), 2 * 32 * 784 * 10);
  EXPECT_EQ(count_flops(make_program(grad(loss), inputs)), 3 * 2 * 32 * 784 * 10);
  const auto deep = [](const Tensor& weights, const Tensor& x) {
    return foldl_init([](const Tensor& y, const Tensor& w) { return tanh_layer(w, y); }, weights, x);
  };
  EXPECT_EQ(count_flops(make_program(deep, placeholder({7, 4, 4}), placeholder({3, 4}))), 7 * 2 * 3 * 4 * 4);
}

}  // namespace
}  // namespace weft::test
