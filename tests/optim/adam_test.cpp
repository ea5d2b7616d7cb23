#include "support/checks.hpp"
#include "support/reference.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Update = std::function<std::pair<optim::State, Tensor>(const optim::State&, const Tensor&, const Tensor&)>;

struct Model {
  Tensor weight;
  Tensor count;
  int depth = 2;
  WEFT_FIELDS(weight, count, depth)
};

void expect_pytorchs_path(const Update& update) {
  const Tree run = reference()["adam"];
  for (const DType dtype : kFloatTypes) {
    Tensor parameter = run.at("start").to(dtype);
    optim::State state = optim::setup(optim::Adam{.lr = 0.05, .beta1 = 0.8, .beta2 = 0.95, .eps = 1e-4}, parameter);
    for (std::int64_t step = 0; step < run.at("path").size(0); ++step) {
      std::tie(state, parameter) = update(state, parameter, run.at("gradients")[step].to(dtype));
      EXPECT_TRUE(is_close(parameter, run.at("path")[step].to(dtype))) << "step " << step;
      EXPECT_EQ(state.step().item<std::int64_t>(), step + 1);
    }
  }
}

TEST(Adam, FollowsPyTorch) { expect_pytorchs_path(optim::update<Tensor>); }

TEST(Adam, FollowsPyTorchUnderJitWithOneTracePerDtype) {
  const auto update = jit(&optim::update<Tensor>);
  expect_pytorchs_path(update);
  EXPECT_EQ(update.stats().traces, 2);
}

TEST(Adam, HyperparametersAreDataAndNeedNoNewTrace) {
  const auto update = jit(&optim::update<Tensor>);
  const Tensor zero = zeros({1}, DType::f64);
  for (const double lr : {0.1, 0.2}) {
    EXPECT_TRUE(holds(update(optim::setup(optim::Adam{.lr = lr}, zero), zero, zero + 5).second, {-lr}, 1e-8));
  }
  EXPECT_EQ(update.stats().traces, 1);
}

TEST(Adam, AZeroGradientMovesNothing) {
  const Tensor parameter = sample({5});
  EXPECT_TRUE(is_equal(optim::update(optim::setup(optim::Adam{}, parameter), parameter, zeros({5})).second, parameter));
}

TEST(Adam, LeavesItsArgumentsUnchanged) {
  const Tensor parameter = sample({5});
  const optim::State state = optim::setup(optim::Adam{}, parameter);
  const Tensor first = optim::update(state, parameter, sample({5}, DType::f32, 1)).second;
  EXPECT_TRUE(is_equal(optim::update(state, parameter, sample({5}, DType::f32, 1)).second, first));
  EXPECT_TRUE(is_equal(parameter, sample({5})));
  EXPECT_TRUE(holds(state.step(), {0}));
}

TEST(Adam, TrainsOnlyTheFloatingTensorsOfAUsersType) {
  const Model model{.weight = ones({2}), .count = scalar(7), .depth = 3};
  const Model slopes{.weight = tensor<float>({4, -4}), .count = scalar(100)};
  const Model next = optim::update(optim::setup(optim::Adam{.lr = 0.5}, model), model, slopes).second;
  EXPECT_TRUE(is_close(next.weight, tensor<float>({0.5, 1.5})));
  EXPECT_TRUE(is_equal(next.count, scalar(7)));
  EXPECT_EQ(next.depth, 3);
}

TEST(Adam, NamesABadHyperparameter) {
  EXPECT_ERROR(optim::Rule(optim::Adam{.lr = -0.5}), "Adam", "lr", "-0.5");
  EXPECT_ERROR(optim::Rule(optim::Adam{.lr = kNaN}), "Adam", "lr");
  EXPECT_ERROR(optim::Rule(optim::Adam{.beta1 = 1}), "Adam", "beta1");
  EXPECT_ERROR(optim::Rule(optim::Adam{.beta2 = -0.25}), "Adam", "beta2", "-0.25");
  EXPECT_ERROR(optim::Rule(optim::Adam{.eps = -1}), "Adam", "eps");
}

TEST(Adam, NamesALeafThatDoesNotMatch) {
  const Tree params{{"layer.weight", ones({2, 3})}};
  const Tree renamed{{"layer.bias", ones({2, 3})}};
  const Tree reshaped{{"layer.weight", ones({3})}};
  const optim::State state = optim::setup(optim::Adam{}, params);
  EXPECT_ERROR(optim::update(state, params, renamed), "layer.weight", "layer.bias");
  EXPECT_ERROR(optim::update(state, renamed, renamed), "layer.weight", "layer.bias");
  EXPECT_ERROR(optim::update(state, params, reshaped), "layer.weight", "[2, 3]", "[3]");
  EXPECT_ERROR(optim::update(state, reshaped, reshaped), "layer.weight", "[2, 3]", "[3]");
}

}  // namespace
}  // namespace weft::test
