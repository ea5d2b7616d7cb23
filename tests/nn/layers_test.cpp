#include "support/checks.hpp"
#include "support/reference.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Gain {
  std::int64_t size;
  nn::Variables init(const Tensor& /*key*/, DType dtype) const {
    return {.params = {{"gain", full({size}, 2, dtype)}}};
  }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& params, const Tree& state) const {
    return {x * params.at("gain"), state};
  }
};

struct CallCounter {
  static nn::Variables init(const Tensor& /*key*/, DType /*dtype*/) { return {.state = {{"calls", scalar(0)}}}; }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& /*params*/, const Tree& state) const {
    return {x, {{"calls", state.at("calls") + 1}}};
  }
};

/// A line per leaf, such as "0.bias float32[3]".
std::vector<std::string> layout_of(const Tree& tree) {
  std::vector<std::string> lines;
  for (const auto& [path, leaf] : tree.leaves()) lines.push_back(path + " " + to_string(leaf.spec()));
  return lines;
}

nn::Variables variables_of(const nn::Layer& model) { return nn::setup(random::key(0), model); }

Tensor run(const nn::Layer& model, const Tensor& x) {
  const auto [params, state] = variables_of(model);
  return model(x, params, state).first;
}

TEST(Dense, HasPyTorchsNamesAndLayoutInTheChosenDtype) {
  const auto [params, state] = nn::setup(random::key(0), nn::Dense(4, 3), {.dtype = DType::f64});
  EXPECT_EQ(layout_of(params), (std::vector<std::string>{"weight float64[3, 4]", "bias float64[3]"}));
  EXPECT_TRUE(state.empty());
}

TEST(Dense, DrawsUniformParametersWithinTheInverseRootOfItsInputs) {
  for (const auto& [path, leaf] : variables_of(nn::Dense(100, 2000)).params.leaves()) {
    SCOPED_TRACE(path);
    EXPECT_LE(max(abs(leaf)).item<float>(), 0.1F);
    EXPECT_NEAR(mean(leaf).item<double>(), 0, 0.006);
    EXPECT_NEAR(mean(abs(leaf)).item<double>(), 0.05, 0.003);
  }
}

TEST(Dense, AppliesItsActivationAndMayOmitTheBias) {
  const nn::Dense dense(4, 32, tanh, {.bias = false});
  const auto [params, state] = variables_of(dense);
  const Tensor x = sample({5, 4});
  EXPECT_FALSE(params.contains("bias"));
  EXPECT_TRUE(is_close(dense(x, params, state).first, tanh(matmul(x, transpose(params.at("weight"))))));
}

TEST(Dense, ActsOnTheLastAxisWhateverLeadsIt) {
  const Tensor x = sample({2, 5, 4});
  const Tensor y = run(nn::Dense(4, 3), x);
  EXPECT_EQ(y.shape(), (Shape{2, 5, 3}));
  EXPECT_TRUE(is_close(run(nn::Dense(4, 3), x[1][2]), y[1][2]));
  EXPECT_EQ(run(nn::Dense(4, 3), zeros({0, 4})).shape(), (Shape{0, 3}));
}

TEST(Dense, NamesAWrongInputOrSize) {
  EXPECT_ERROR(run(nn::Dense(128, 10), ones({32, 64})), "Dense", "[32, 64]", "128");
  EXPECT_ERROR(run(nn::Dense(128, 10), scalar(1.0F)), "Dense", "[]", "128");
  EXPECT_ERROR(nn::Dense(-4, 10), "Dense", "-4");
  EXPECT_ERROR(nn::setup(random::key(0), nn::Dense(2, 2), {.dtype = DType::i32}), "int32");
}

TEST(Dense, NamesParametersOfTheWrongShape) {
  EXPECT_ERROR(nn::Dense(4, 3)(ones({2, 4}), variables_of(nn::Dense(4, 5)).params, {}), "Dense", "weight", "[5, 4]");
}

TEST(Chain, NamesChildrenByPositionAndSkipsThoseWithoutParameters) {
  const nn::Chain model{nn::Dense(784, 256), relu, nn::Dense(256, 10, {.bias = false}), tanh};
  const auto [params, state] = variables_of(model);
  EXPECT_EQ(layout_of(params), (std::vector<std::string>{"0.weight float32[256, 784]", "0.bias float32[256]",
                                                         "2.weight float32[10, 256]"}));
  EXPECT_FALSE(params.contains("1"));
  EXPECT_TRUE(state.empty());
}

TEST(Chain, GivesPyTorchsOutputFromItsWeights) {
  const Tree run = reference()["training"];
  const nn::Chain model{nn::Dense(5, 7), relu, nn::Dense(7, 6), tanh, nn::Dense(6, 3)};
  EXPECT_TRUE(is_close(model(run.at("x"), run["before"], {}).first, run.at("logits")));
}

TEST(Chain, GivesEachChildItsOwnKeyAndRepeatsForTheSameKey) {
  const nn::Chain model{nn::Dense(3, 3), nn::Dense(3, 3)};
  const Tree params = variables_of(model).params;
  EXPECT_TRUE(trees_close(variables_of(model).params, params, 0));
  EXPECT_FALSE(trees_close(params["0"], params["1"], 1e-3));
  EXPECT_FALSE(trees_close(nn::setup(random::key(1), model).params, params, 1e-3));
}

TEST(Chain, NestsAndTakesNames) {
  const nn::Chain inner{Gain{2}, Gain{2}};
  const nn::Chain outer = nn::Chain::named({{"encoder", inner}, {"head", nn::Chain{inner, relu}}});
  const Tree params = variables_of(outer).params;
  EXPECT_TRUE(params.contains("encoder.1.gain") && params.contains("head.0.1.gain"));
  EXPECT_TRUE(holds(run(outer, tensor<float>({1, -1})), {16, 0}));
}

TEST(Chain, TakesLambdasAndVectorsAndMayBeEmpty) {
  const std::vector<nn::Layer> children{Gain{1}, [](const Tensor& x) { return x + 1; }, Gain{1}};
  EXPECT_TRUE(holds(run(nn::Chain(children), ones({1})), {6}));
  EXPECT_TRUE(holds(run(nn::Chain(), ones({1})), {1}));
}

TEST(Chain, RefusesAmbiguousNames) {
  EXPECT_ERROR(nn::Chain::named({{"twin", relu}, {"twin", relu}}), "twin");
  EXPECT_ERROR(nn::Chain::named({{"a.b", relu}}), "a.b");
  EXPECT_THROW(nn::Chain::named({{"", relu}}), Error);
}

TEST(Chain, ThreadsTheStateOfItsChildren) {
  const nn::Chain model{CallCounter{}, Gain{1}, CallCounter{}};
  const auto [params, state] = variables_of(model);
  const Tree once = model(ones({1}), params, state).second;
  const Tree twice = jit(model)(ones({1}), params, once).second;
  EXPECT_TRUE(trees_close(twice, {{"0.calls", scalar(2)}, {"2.calls", scalar(2)}}, 0));
  EXPECT_TRUE(holds(state.at("0.calls"), {0}));
}

TEST(Chain, AnErrorNamesThePathOfTheLayer) {
  const nn::Chain model = nn::Chain::named({{"encoder", nn::Chain{nn::Dense(8, 64), relu, nn::Dense(128, 10)}}});
  EXPECT_ERROR(run(model, ones({32, 8})), "encoder.2", "Dense", "[32, 64]", "128");
  EXPECT_ERROR(model(ones({32, 8}), {}, {}), "encoder.0", "weight");
}

}  // namespace
}  // namespace weft::test
