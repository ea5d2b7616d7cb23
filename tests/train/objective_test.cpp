// A Trainer beyond (input, target): objectives, split steps, non-finite gradients and mixed precision.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

nn::Chain network() { return {nn::Dense(3, 8), nn::BatchNorm(8, tanh), nn::Dropout(0.1), nn::Dense(8, 1)}; }

template <class F = Tensor (*)(const Tensor&, const Tensor&)>
Trainer start(const nn::Layer& model, const TrainerOptions& options = {}, const F& loss = nn::mse) {
  const auto [params, state] = nn::setup(random::key(0), model);
  return {model, params, state, optim::Chain{optim::ClipNorm{}, optim::Adam{.lr = 0.01, .eps = 1e-3}}, loss, options};
}

Tree everything_in(const Trainer& trainer) {
  return to_tree(std::tuple{trainer.params(), trainer.state(), trainer.optimiser_state()});
}

class Steps : public testing::Test {
 protected:
  Tensor x_ = sample({16, 3});
  Tensor y_ = sin(sum(x_, 1, {.keepdims = true}));
};

TEST_F(Steps, FollowAnObjectiveAndGiveItsStatistics) {
  const auto objective = [](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    const auto [prediction, next] = model(batch.at("x"), params, state);
    const Tensor loss = nn::mse(prediction, batch.at("y")) * std::get<double>(batch.value("weight"));
    return std::tuple{loss, next, Tree{{"largest", max(prediction)}, {"prediction", prediction}}};
  };
  Trainer general = start(network(), {}, objective);
  Trainer plain = start(network());
  const auto [loss, statistics] = general.step(Tree{{"x", x_}, {"y", y_}, {"weight", 1.0}});
  EXPECT_TRUE(is_close(loss, plain.step(std::pair{x_, y_}).loss));
  EXPECT_TRUE(is_equal(statistics.at("largest"), max(statistics.at("prediction"))));
  EXPECT_TRUE(is_close(general.step(Tree{{"x", x_}, {"y", y_}, {"weight", 2.0}}).loss, 2 * plain.step(x_, y_)));
  EXPECT_ERROR(plain.step(std::tuple{x_, y_, y_}), "(input, target)", "objective");
}

TEST_F(Steps, AreTheSameInTwoHalves) {
  Trainer whole = start(network());
  Trainer halves = start(network());
  for (int step = 0; step < 3; ++step) {
    const auto [gradients, loss, statistics] = halves.compute_gradients(x_, y_);
    EXPECT_EQ(halves.steps(), step);
    halves.apply_gradients(gradients);
    EXPECT_TRUE(is_close(loss, whole.step(x_, y_)));
  }
  EXPECT_TRUE(trees_close(everything_in(halves), everything_in(whole), 1e-5));
  EXPECT_EQ(halves.stats().traces, 2);
  EXPECT_ERROR(halves.apply_gradients(Tree{{"0.weight", ones({8, 3})}}), "0.bias");
}

TEST_F(Steps, AreNotTakenByAnEvaluation) {
  Trainer trainer = start(network());
  trainer.step(x_, y_);
  const Tree before = everything_in(trainer);
  EXPECT_TRUE(is_close(trainer.evaluate(x_, y_),
                       nn::mse(network()(x_, trainer.params(), nn::testmode(trainer.state())).first, y_)));
  EXPECT_TRUE(trees_close(everything_in(trainer), before, 0));
}

TEST_F(Steps, TakeNoDerivativeForFrozenParameters) {
  const auto refuses =
      custom_vjp([](const Tensor& x) { return std::pair{x, x}; },
                 [](const Tensor&, const Tensor&) -> Tensor { throw Error("the backward pass got here"); });
  Trainer trainer = start(nn::Chain{nn::Dense(3, 8), [=](const Tensor& x) { return refuses(x); }, nn::Dense(8, 1)});
  EXPECT_ERROR(trainer.step(x_, y_), "got here");
  trainer.freeze("0");
  const Tree gradients = trainer.compute_gradients(x_, y_).gradients;
  EXPECT_TRUE(holds(tree_norm(gradients["0"]), {0}) && !holds(tree_norm(gradients["2"]), {0}));
  EXPECT_NO_THROW(trainer.step(x_, y_));
}

TEST_F(Steps, FollowAStateThatChangesItsStructure) {
  const nn::StatefulRecurrentCell cell(nn::GRUCell(3, 1));
  Trainer trainer = start(cell);
  for (const std::int64_t rows : {16, 5}) {
    trainer.set_state(nn::update_state(trainer.state(), "carry", {}));
    for (int step = 0; step < 3; ++step) {
      const Tree expected = cell(slice(x_, 0, 0, rows), trainer.params(), trainer.state()).second;
      trainer.step(slice(x_, 0, 0, rows), slice(y_, 0, 0, rows));
      EXPECT_TRUE(trees_close(trainer.state(), expected, 1e-5));
    }
  }
}

TEST_F(Steps, AreSkippedOrRefusedForAGradientThatIsNotFinite) {
  for (const NonFinite policy : {NonFinite::skip, NonFinite::raise}) {
    Trainer trainer = start(network(), {.non_finite = policy});
    Trainer undisturbed = start(network());
    for (const double junk : {kNaN, kInfinity}) {
      if (policy == NonFinite::skip) {
        trainer.step(x_ * junk, y_);
      } else {
        EXPECT_ERROR(trainer.step(x_ * junk, y_), "\"0.weight\"", "not finite");
      }
      EXPECT_TRUE(is_close(trainer.step(x_, y_), undisturbed.step(x_, y_)));
    }
    EXPECT_TRUE(trees_close(everything_in(trainer), everything_in(undisturbed), 1e-5));
    EXPECT_EQ(trainer.skipped_steps(), policy == NonFinite::skip ? 2 : 0);
    EXPECT_EQ(trainer.steps(), 2 + trainer.skipped_steps());
  }
}

TEST_F(Steps, LeaveNoNaNInTheStateWhenSkipped) {
  Trainer halves = start(network(), {.non_finite = NonFinite::skip});
  halves.apply_gradients(halves.compute_gradients(x_ * kNaN, y_).gradients);
  Trainer recurrent = start(nn::StatefulRecurrentCell(nn::GRUCell(3, 1)), {.non_finite = NonFinite::skip});
  recurrent.step(x_ * kNaN, y_);
  EXPECT_TRUE(holds(all_finite(std::pair{halves.state(), recurrent.state()}), {1}));

  const Tensor flawed = put(x_, tensor({0}), kNaN);
  const EarlyStopping rule{.monitor = "loss"};
  EXPECT_LT(
      fit(halves, std::pair{flawed, y_}, {.batch_size = 4, .validation = std::pair{x_, y_}, .early_stopping = rule})
          .best()["loss"],
      10);
}

TEST_F(Steps, FindTheTargetByItsName) {
  Trainer trainer = start(network());
  EXPECT_TRUE(is_equal(trainer.evaluate(Tree{{"y", y_}, {"x", x_}}).loss, trainer.evaluate(x_, y_)));
}

TEST_F(Steps, ConvertForEachLayerInMixedPrecision) {
  const auto scaled = [](const Tensor& x) { return x / 255; };
  const nn::Chain model{scaled, nn::Frozen(nn::Dense(3, 3)), nn::Reshape({3, 1}),
                        nn::Recurrence(nn::GRUCell(1, 1), {.batch_first = true})};
  const Tensor bytes = sample({16, 3}, DType::u8, 0, {0, 256});
  for (const DType dtype : kHalfTypes) {
    EXPECT_TRUE(is_close(start(nn::debug_mode(model), {.compute_dtype = dtype}).step(bytes, y_ * 10),
                         start(model).step(bytes, y_ * 10), 0.02));
    EXPECT_TRUE(is_close(start(model, {.compute_dtype = dtype}).step(bytes, y_), start(model).step(bytes, y_), 0.02));
  }
}

TEST_F(Steps, LearnInMixedPrecision) {
  for (const DType dtype : kHalfTypes) {
    Trainer trainer = start(network(), {.non_finite = NonFinite::raise, .compute_dtype = dtype});
    const auto before = trainer.evaluate(x_, y_).item<double>();
    for (int step = 0; step < 300; ++step) trainer.step(x_, y_);
    EXPECT_LT(trainer.evaluate(x_, y_).item<double>(), before / 5);
    EXPECT_EQ(parameter_dtype(trainer.params()), DType::f32);
    EXPECT_LT(trainer.skipped_steps(), 10);
  }
}

TEST_F(Steps, KeepGradientsThatFloat16WouldLose) {
  const auto faint = [](const Tensor& prediction, const Tensor& target) { return nn::mse(prediction, target) * 1e-7; };
  const auto gradients = [&](const TrainerOptions& options) {
    return tree_scale(start(nn::Dense(3, 1), options, faint).compute_gradients(x_, y_).gradients, 1e7);
  };
  EXPECT_TRUE(trees_close(gradients({.compute_dtype = DType::f16}), gradients({}), 5e-3));
}

}  // namespace
}  // namespace weft::test
