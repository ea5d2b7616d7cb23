// The values are those of mushin's tests, but for its mse gradient and its nll, which are wrong there.

#include "support/checks.hpp"
#include "tensor/node.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using typed::Constant;
using typed::dynamic;
using typed::Variable;

template <class Expected, class Actual>
testing::AssertionResult is(const Actual& actual, const std::vector<double>& values, double tolerance = 1e-6) {
  static_assert(std::same_as<Actual, Expected>);
  return holds(actual.tensor(), values, tolerance);
}

template <class A, class B>
concept Adds = requires(A a, B b) { a + b; };
static_assert(Adds<Variable<3, 1>, Constant<2>> && !Adds<Variable<3, 2>, Constant<3>> && !Adds<Variable<3>, Tensor>);
static_assert(std::same_as<decltype(Constant<dynamic, 1>() + Constant<4, dynamic>()), Constant<4, dynamic>>);
static_assert(std::same_as<decltype(matmul(Constant<5, 1, 2, 3>(), Variable<4, 3, 7>())), Variable<5, 4, 2, 7>>);
static_assert(std::same_as<decltype(matmul(Constant<3>(), Constant<3>())), Constant<>>);
static_assert(!typed::Multipliable<Constant<2, 3, 3>, Constant<4, 3, 3>> &&
              !typed::Multipliable<Constant<>, Constant<1>>);
static_assert(typed::Reshapable<Constant<dynamic, 4>, 2, 6> && !typed::Reshapable<Constant<dynamic, 4>, 2, 3>);
static_assert(!typed::Reshapable<Constant<2, 3>, dynamic, 4> && !typed::Reshapable<Constant<4>, dynamic, dynamic>);
static_assert(!typed::HasAxes<Constant<2, 3>, 2> && !typed::HasAxes<Constant<2, 3>, 1, -1>);
static_assert(std::convertible_to<Constant<2, 3>, Constant<dynamic, 3>>);
static_assert(!std::convertible_to<Constant<dynamic, 3>, Constant<2, 3>>);
static_assert(!std::constructible_from<Constant<2, 3>, Constant<3, 2>> &&
              !std::constructible_from<Constant<2>, Variable<2>>);

struct Network {
  typed::Dense<2, 3> hidden;
  Variable<3> head;
  Constant<> scale;
  Tensor offset;
  WEFT_FIELDS(hidden, head, scale, offset)

  auto operator()(const Constant<dynamic, 2>& x) const {
    return matmul(tanh(hidden(x)), head) * scale + Constant<>(offset);
  }
};

Network make_network() {
  return {typed::Dense<2, 3>(random::key(0)), typed::ones<3>().unfreeze(), typed::full<>(2), zeros({})};
}

Variable<> loss_of(const Network& network) { return mean(square(network(Constant<5, 2>(sample({5, 2}))) - 1)); }

TEST(Typed, ChecksAShapeOnceWhenItIsMade) {
  EXPECT_ERROR((Variable<3, 2>(ones({2, 3}))), "[3, 2]", "[2, 3]");
  EXPECT_ERROR((Constant<dynamic, 3>(ones({3}))), "[dynamic, 3]", "[3]");
  EXPECT_ERROR((Constant<2>(Constant<dynamic>(ones({3})))), "[2]", "[3]");
  EXPECT_ERROR(Constant<dynamic>(ones({3})) + typed::ones<2>(), "[3]", "[2]");
  EXPECT_ERROR(Variable<2>(arange(2)), "int64", "Constant");
  EXPECT_ERROR(typed::map([](const Tensor& x) { return sum(x); }, typed::ones<2>()), "[2]", "[]");
}

TEST(Typed, Creates) {
  EXPECT_TRUE((is<Constant<2, 2>>(typed::tensor<2, 2>({1.0, 2.0, 3.0, 4.0}), {1, 2, 3, 4})));
  EXPECT_TRUE((is<Constant<2, 3>>(typed::eye<2, 3>() * 3, {3, 0, 0, 0, 3, 0})));
  EXPECT_TRUE(is<Constant<2>>(typed::zeros<2>(DType::f64), {0, 0}));
  EXPECT_TRUE(is_equal(typed::normal<4, 2>(random::key(1)).tensor(), random::normal(random::key(1), {4, 2})));
  EXPECT_TRUE(is_equal(typed::uniform<3>(random::key(1)).tensor(), random::uniform(random::key(1), {3})));
}

TEST(Typed, DividesAndMultipliesWithGradients) {
  const auto two = typed::full<>(2).unfreeze();
  const auto four = typed::full<>(4).unfreeze();
  const auto pass = (two / four).backward();
  EXPECT_TRUE(is<Variable<>>(two / four, {0.5}) && is<Constant<>>(pass[two], {0.25}) &&
              is<Constant<>>(pass[four], {-0.125}));

  const auto a = (typed::eye<3, 2>() * 3).unfreeze();
  const auto b = (2 * typed::eye<2, 4>()).unfreeze();
  const Variable<3, 4> product = matmul(a, b);
  EXPECT_TRUE((is<Constant<3, 2>>(product.backward()[a], std::vector(6, 2.0))));
  EXPECT_TRUE((is<Constant<2, 4>>(product.backward()[b], std::vector(8, 3.0))));
}

TEST(Typed, ABroadcastGradientIsReduced) {
  const auto row = typed::ones<2>().unfreeze();
  const auto column = typed::tensor<3, 1>({1.0F, 2.0F, 3.0F});
  EXPECT_TRUE(is<Constant<2>>((row * column).backward()[row], {6, 6}));
  EXPECT_TRUE(is<Constant<2>>((row * row).backward(typed::tensor<2>({1.0F, 10.0F}))[row], {2, 20}));
}

TEST(Typed, ReshapesTransposesAndReduces) {
  const auto x = typed::tensor<2, 3>({1, 2, 3, 4, 5, 6}).to(DType::f32);
  EXPECT_TRUE((is<Constant<dynamic, 2>>(reshape<dynamic, 2>(x), {1, 2, 3, 4, 5, 6})));
  EXPECT_TRUE((is<Constant<3, 2>>(transpose(x), {1, 4, 2, 5, 3, 6})));
  EXPECT_TRUE((is<Constant<3, 1, 2>>(permute_dims<2, 0, 1>(reshape<1, 2, 3>(x)), {1, 4, 2, 5, 3, 6})));
  EXPECT_TRUE(is<Constant<>>(sum(x), {21}));
  EXPECT_TRUE(is<Constant<3>>(mean<0>(x), {2.5, 3.5, 4.5}));
  EXPECT_TRUE((is<Variable<2, 1>>(max<-1>(x.unfreeze(), typed::keepdims), {3, 6})));
  EXPECT_TRUE(is<Constant<2>>(argmax(x.unfreeze()), {2, 2}));
  EXPECT_TRUE(is<Constant<2>>(typed::map_to<2>([](const Tensor& t) { return var(t, 1); }, x), {2.0 / 3, 2.0 / 3}));
}

TEST(Typed, HasActivationsAndLosses) {
  const auto x = typed::tensor<1, 3>({0.3, 0.2, 0.5}).unfreeze();
  EXPECT_TRUE((is<Variable<1, 3>>(softmax(x), {0.31987306, 0.28943312, 0.39069384})));
  EXPECT_TRUE((is<Constant<1, 3>>(softmax(x).backward()[x], {0, 0, 0})));
  EXPECT_TRUE((is<Variable<1, 3>>(log_softmax(x), {-1.1398311, -1.239831, -0.939831})));
  EXPECT_TRUE((is<Constant<1, 3>>(log_softmax(x).backward()[x], {0.04038084, 0.13170063, -0.17208147})));
  EXPECT_TRUE(is<Variable<>>(cross_entropy(x, typed::tensor<1>({2})), {0.939831}));
  EXPECT_TRUE(is<Constant<>>(nll(log(typed::tensor<1, 3>({0.5, 0.2, 0.3})), typed::tensor<1>({0})), {0.69314718}));

  const auto twos = typed::full<6>(2).unfreeze();
  EXPECT_TRUE(is<Constant<6>>(mse(twos, typed::full<6>(0.5)).backward()[twos], std::vector(6, 0.5)));
}

TEST(Typed, DenseHasGradientsUntilItIsFrozen) {
  const typed::Dense<3, 5> layer(typed::ones<5, 3>().unfreeze(), typed::ones<5>().unfreeze());
  const auto x = typed::full<1, 3>(0.5).unfreeze();
  const auto pass = layer(x).backward();
  EXPECT_TRUE((is<Variable<1, 5>>(layer(x), std::vector(5, 2.5))));
  EXPECT_TRUE((is<Constant<1, 3>>(pass[x], {5, 5, 5})));
  EXPECT_TRUE((is<Constant<5, 3>>(pass[layer.weight], std::vector(15, 0.5))));
  EXPECT_TRUE((is<Constant<1, 5>>(layer.freeze()(x.freeze()), std::vector(5, 2.5))));
  EXPECT_EQ(parameter_count(layer.freeze()), 0);
  const auto next = optim::update(optim::setup(optim::Descent{.lr = 0.1}, layer), layer, pass[layer]).second;
  EXPECT_TRUE(is<Variable<5>>(next.bias, std::vector(5, 0.9)));
}

TEST(Typed, FreezeCutsAGradientAndUnfreezeStartsAnew) {
  const auto x = typed::full<>(3).unfreeze();
  EXPECT_TRUE(is<Constant<>>((x * x.freeze()).backward()[x], {3}));
  const auto fresh = (x * x).unfreeze();
  EXPECT_TRUE(is<Constant<>>((fresh * x).backward()[fresh], {3}) && is<Constant<>>((fresh * x).backward()[x], {9}));
  EXPECT_TRUE(is<Constant<>>(grad([](const Constant<>& c) { return c * c.freeze(); })(x.freeze()), {3}));
  EXPECT_ERROR((x * 2).backward()[x * 1], "result of an op");
}

TEST(Typed, RepeatedPassesAndDroppedNodesChangeNothing) {
  std::optional unused = typed::ones<>().unfreeze();
  const auto x = typed::ones<>().unfreeze();
  const auto y = 2 * x;
  unused.reset();
  const auto z = 2 * y;
  for (int pass = 0; pass < 2; ++pass) EXPECT_TRUE(is<Constant<>>(z.backward()[x], {4}));
}

TEST(Typed, GradJitAndBackwardAgreeOnATree) {
  const Network network = make_network();
  const Network slopes = grad(loss_of)(network);
  EXPECT_TRUE(is<Constant<>>(slopes.scale, {0}));
  EXPECT_FALSE(detail::is_recorded(slopes.offset));
  const auto compiled = jit(grad(loss_of));
  EXPECT_TRUE(trees_close(to_tree(compiled(network)), to_tree(slopes), 1e-6));
  EXPECT_GT(compiled.stats().kernels, 0);

  const auto taped = [](const Network& n) { return loss_of(n).backward()[n].hidden; };
  EXPECT_TRUE(trees_close(to_tree(taped(network)), to_tree(slopes.hidden), 1e-6));
  EXPECT_TRUE(trees_close(to_tree(jit(taped)(network)), to_tree(slopes.hidden), 1e-6));
  EXPECT_EQ(destructure(network).second.size(), 13);
}

TEST(Typed, HasHigherDerivativesThroughGrad) {
  const auto cube = [](const Variable<>& x) { return pow(x, 3); };
  EXPECT_TRUE(is<Variable<>>(grad(grad(cube))(typed::full<>(2).unfreeze()), {12}));
}

TEST(Typed, TiedVariablesShareTheirGradient) {
  const auto w = tied(typed::full<>(3).unfreeze());
  const auto pair = tree_scale(std::pair{w, w}, 2);
  const auto pass = (pair.first * pair.second).backward();
  EXPECT_TRUE(is<Constant<>>(pass[pair.second], {12}));
  EXPECT_TRUE(is<Variable<>>(pass[pair].first, {12}));
}

TEST(Typed, BackwardThroughAJittedFunctionIsAnErrorAndNeverZero) {
  const auto x = typed::full<>(3).unfreeze();
  const auto y = jit([](const Variable<>& v) { return v * v; })(x);
  EXPECT_ERROR((y + x).backward()[x], "jit");
  EXPECT_TRUE(is<Constant<>>((y * y).backward()[y], {18}));

  const auto two = jit([](const Variable<>& v) { return std::pair{v * 2, v * 5}; })(y);
  EXPECT_ERROR(two.first.backward()[y], "jit");
  EXPECT_TRUE(is<Constant<>>((two.first * two.second).backward()[two.first], {45}));
  const auto later = typed::full<>(1).unfreeze();
  EXPECT_TRUE(is<Constant<>>((y * later).backward()[later], {9}));
}

TEST(Typed, BackwardThroughATreeToolIsAnErrorAndNeverZero) {
  const auto x = typed::full<>(3).unfreeze();
  const auto wide = cast(tree_scale(x, 2), DType::f64);
  EXPECT_ERROR(square(wide).backward()[x], "tree tool");
  EXPECT_ERROR(square(jit([](const Variable<>& y) { return y; })(x)).backward()[x], "another version");
  EXPECT_TRUE(is<Constant<>>(square(wide).backward()[wide], {12}));
}

TEST(Typed, AModelThatIsRebuiltFromAVariableStaysOnTheTape) {
  const auto [flat, rebuild] = destructure(std::pair{typed::full<>(3).unfreeze(), typed::full<>(5).unfreeze()});
  const Tensor p = variable(flat);
  const auto model = rebuild(p);
  EXPECT_TRUE(holds(gradients((model.first * model.second).tensor())[p], {5, 3}));
}

TEST(Typed, AGradientIsTiedToNothing) {
  const auto w = tied(typed::full<>(2).unfreeze());
  const auto both = jit([](const Variable<>& v) { return std::pair{v, (v * v * v).backward()[v]}; })(w);
  EXPECT_TRUE(is<Constant<>>(both.second, {12}));
}

struct HalfTrained {
  Variable<> trained, fixed;
  WEFT_FIELDS(trained, fixed)
  WEFT_TRAINABLE(trained)
};

TEST(Typed, BackwardGivesZerosForFieldsThatAreNotTrainable) {
  const HalfTrained model{typed::full<>(2).unfreeze(), typed::full<>(7).unfreeze()};
  const HalfTrained slopes = (model.trained * model.fixed).backward()[model];
  EXPECT_TRUE(is<Variable<>>(slopes.trained, {7}) && is<Variable<>>(slopes.fixed, {0}));
}

}  // namespace
}  // namespace weft::test
