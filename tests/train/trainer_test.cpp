#include <cmath>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/random_program.hpp"
#include "support/reference.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Passes its input on, and keeps the last two batch means. Its next state reads a value that the step overwrites.
struct RecentMeans {
  static nn::Variables init(const Tensor& /*key*/, DType dtype) {
    return {.state = {{"last", zeros({}, dtype)}, {"before", zeros({}, dtype)}}};
  }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& /*params*/, const Tree& state) const {
    return {x, {{"last", mean(x)}, {"before", state.at("last")}}};
  }
};

/// Passes its input on. Its state is a random program's inputs, and each is replaced by a result or by another input
/// of the same Spec, which tries the order in which a step overwrites its own inputs.
struct RandomUpdate {
  RandomProgram program;

  nn::Variables init(const Tensor& /*key*/, DType /*dtype*/) const {
    Tree state;
    for (std::size_t i = 0; i < program.inputs.size(); ++i) state.set(std::to_string(i), program.inputs[i]);
    return {.state = state};
  }
  std::pair<Tensor, Tree> operator()(const Tensor& x, const Tree& /*params*/, const Tree& state) const {
    Tensors candidates = program.function(detail::flatten(state));
    for (const auto& [path, leaf] : state.leaves()) candidates.push_back(leaf);
    const auto replace = [&](const Tensor& old) {
      std::ranges::rotate(candidates, std::ranges::find(candidates, old.spec(), &Tensor::spec) + 1);
      return candidates.back();
    };
    return {x, tree_map(replace, state)};
  }
};

Tensors tensors_in(const Trainer& trainer) {
  return detail::flatten(std::tuple{trainer.params(), trainer.state(), trainer.optimiser_state()});
}

Trainer start_training(const nn::Layer& model, const Loss& loss) {
  const auto [params, state] = nn::setup(random::key(0), model);
  return {model, params, state, optim::Adam{.lr = 0.01}, loss};
}

class Training : public testing::Test {
 protected:
  Trainer make_trainer(DType dtype = DType::f64) const {
    const Tree params = tree_map([&](const Tensor& leaf) { return leaf.to(dtype); }, run_["before"]);
    return {model_, params, {}, optim::Adam{.lr = 0.01}, nn::cross_entropy};
  }

  nn::Chain model_{nn::Dense(5, 7), relu, nn::Dense(7, 6), tanh, nn::Dense(6, 3)};
  Tree run_ = reference()["training"];
  Tensor x_ = run_.at("x");
  Tensor labels_ = run_.at("labels");
};

TEST_F(Training, FollowsPyTorchAndCompilesASmallerLastBatchOnce) {
  for (const DType dtype : kFloatTypes) {
    Trainer trainer = make_trainer(dtype);
    Tensors losses;
    for (int epoch = 0; epoch < 4; ++epoch) {
      for (const int start : {0, 8, 16}) {
        losses.push_back(trainer.step(slice(x_, 0, start, start + 8).to(dtype), slice(labels_, 0, start, start + 8)));
      }
    }
    const Tree expected = tree_map([&](const Tensor& leaf) { return leaf.to(dtype); }, run_);
    EXPECT_TRUE(is_close(stack(losses), expected.at("losses")));
    EXPECT_TRUE(trees_close(trainer.params(), expected["after"], tolerance_of(dtype)));
    EXPECT_EQ(trainer.steps(), 12);
    EXPECT_EQ(trainer.stats().traces, 2);
  }
}

TEST_F(Training, MatchesGradAndUpdateByHand) {
  Trainer trainer = make_trainer();
  Tree params = run_["before"];
  optim::State moments = optim::setup(optim::Adam{.lr = 0.01}, params);
  for (int step = 0; step < 3; ++step) {
    const Tree grads = grad([&](const Tree& p) { return nn::cross_entropy(model_(x_, p, {}).first, labels_); })(params);
    std::tie(moments, params) = optim::update(moments, params, grads);
    trainer.step(x_, labels_);
  }
  EXPECT_TRUE(all_close(tensors_in(trainer), detail::flatten(std::pair{params, moments}), 1e-12));
}

TEST_F(Training, NeverChangesASnapshotOrTheCallersParameters) {
  const Tree original = tree_map(dense_copy, run_["before"]);
  Trainer trainer = make_trainer();
  trainer.step(x_, labels_);
  const Tensors snapshot = tensors_in(trainer);
  const Tensors copy = tree_map(dense_copy, snapshot);
  for (int step = 0; step < 3; ++step) trainer.step(x_, labels_);
  EXPECT_TRUE(all_close(snapshot, copy, 0));
  EXPECT_FALSE(all_close(tensors_in(trainer), copy, 0));
  EXPECT_TRUE(trees_close(run_["before"], original, 0));
}

TEST_F(Training, NeverChangesAViewOfASnapshot) {
  Trainer trainer = make_trainer();
  trainer.step(x_, labels_);
  const Tensor row = trainer.params().at("0.weight")[1];
  const Tensor copy = dense_copy(row);
  for (int step = 0; step < 3; ++step) trainer.step(x_, labels_);
  EXPECT_TRUE(is_equal(row, copy));
}

TEST_F(Training, AFailedStepChangesNothing) {
  Trainer trainer = make_trainer();
  Trainer undisturbed = make_trainer();
  const Tensor bad_labels = concat({slice(labels_, 0, 0, 19), full({1}, 17)});
  const std::int64_t too_many = std::int64_t{1} << 46;
  for (int step = 0; step < 3; ++step) {
    EXPECT_ERROR(trainer.step(x_, bad_labels), "label", "17");
    EXPECT_ERROR(trainer.step(ones({20, 4}, DType::f64), labels_), "Dense", "[20, 4]", "5");
    EXPECT_ERROR(trainer.step(ones({too_many, 5}, DType::f64), zeros({too_many}, DType::i64)), "memory");
    EXPECT_EQ(trainer.steps(), step);
    EXPECT_TRUE(is_equal(trainer.step(x_, labels_), undisturbed.step(x_, labels_)));
  }
  EXPECT_TRUE(all_close(tensors_in(trainer), tensors_in(undisturbed), 0));
}

TEST_F(Training, ContinuesAfterAMove) {
  Trainer first = make_trainer();
  const auto before = first.step(x_, labels_).item<double>();
  Trainer second = std::move(first);
  EXPECT_LT(second.step(x_, labels_).item<double>(), before);
  EXPECT_EQ(second.steps(), 2);
}

TEST_F(Training, UsesNoMoreMemoryAsItGoesOn) {
  Trainer trainer = make_trainer();
  const auto train = [&] {
    for (int step = 0; step < 50; ++step) trainer.step(x_, labels_);
  };
  // The first rounds compile the step, and note the stack from which it is traced again.
  std::int64_t retained = 0;
  while (trainer.steps() < 150) retained = count_retained_allocations(train);
  EXPECT_EQ(retained, 0);
}

TEST(Trainer, CarriesTheModelsState) {
  Trainer trainer = start_training(nn::Chain{RecentMeans{}, nn::Dense(2, 1)}, nn::mse);
  for (const double value : {1, 2, 3, 4}) trainer.step(full({4, 2}, value), zeros({4, 1}));
  EXPECT_TRUE(trees_close(trainer.state(), {{"0.last", scalar(4.0F)}, {"0.before", scalar(3.0F)}}, 0));
}

TEST(Trainer, UpdatesRandomStatesInPlaceAsEagerOpsWould) {
  const Tensor x = ones({1, 1});
  for (const std::uint64_t seed : program_seeds(200)) {
    const RandomUpdate layer{make_random_program(seed)};
    Trainer trainer = start_training(nn::Chain{layer, nn::Dense(1, 1)}, nn::mse);
    const Tree expected = layer(x, {}, trainer.state()["0"]).second;
    trainer.step(x, x);
    ASSERT_TRUE(trees_close(trainer.state()["0"], expected, layer.program.tolerance)) << "WEFT_TEST_SEEDS=" << seed;
  }
}

TEST(Trainer, UpdatesParametersApartThatStartAsOneTensor) {
  const nn::Chain model{nn::Dense(2, 2), nn::Dense(2, 2)};
  const auto train = [&](const Tree& params) {
    Trainer trainer(model, params, {}, optim::Adam{.lr = 0.1}, nn::mse);
    for (int step = 0; step < 3; ++step) trainer.step(sample({4, 2}), ones({4, 2}));
    return trainer.params();
  };
  const Tree layer{{"weight", transpose(sample({2, 2}))}, {"bias", zeros({2})}};
  const Tree shared{{"0", layer}, {"1", layer}};
  EXPECT_TRUE(trees_close(train(shared), train(tree_map(dense_copy, shared)), 1e-6));
}

TEST(Trainer, FitsACurveWithAUsersLoss) {
  Trainer trainer = start_training(nn::Chain{nn::Dense(1, 16, tanh), nn::Dense(16, 1)},
                                   [](const Tensor& y, const Tensor& target) { return mean(abs(y - target)); });
  const Tensor x = sample({64, 1});
  for (int step = 0; step < 500; ++step) trainer.step(x, sin(2 * x));
  EXPECT_LT(trainer.step(x, sin(2 * x)).item<double>(), 0.05);
}

TEST(Trainer, TheMomentsOfADeadInputNeverBecomeSubnormal) {
  Trainer trainer = start_training(nn::Dense(2, 1), nn::mse);
  trainer.step(ones({1, 2}), ones({1, 1}));
  // 0.9^900 is about 1e-41, which only a subnormal float32 can hold.
  for (int step = 0; step < 900; ++step) trainer.step(tensor<float>({1, 0}, {1, 2}), ones({1, 1}));
  for (const Tensor& leaf : tensors_in(trainer)) {
    for (const float value : leaf.to_vector<float>()) EXPECT_NE(std::fpclassify(value), FP_SUBNORMAL);
  }
}

TEST(Trainer, RefusesALossWithSeveralElements) {
  Trainer trainer = start_training(nn::Dense(2, 3), [](const Tensor& y, const Tensor& target) { return y - target; });
  EXPECT_ERROR(trainer.step(ones({4, 2}), ones({4, 3})), "loss", "[4, 3]");
}

TEST(Trainer, AdjustsWithoutATraceAndFreezesWithOne) {
  const Tree params{{"weight", zeros({1, 1})}, {"bias", zeros({1})}};
  const auto total = [](const Tensor& prediction, const Tensor& /*target*/) { return -sum(prediction); };
  Trainer trainer(nn::Dense(1, 1), params, {}, optim::Descent{.lr = 1}, total);
  const auto step = [&] {
    trainer.step(ones({1, 1}), ones({1, 1}));
    return destructure(trainer.params()).first;
  };
  EXPECT_TRUE(holds(step(), {1, 1}));
  trainer.adjust("bias", {{"lr", 10}});
  EXPECT_TRUE(holds(step(), {2, 11}));
  EXPECT_EQ(trainer.stats().traces, 1);
  trainer.freeze("bias");
  EXPECT_TRUE(holds(step(), {3, 11}));
  trainer.thaw();
  EXPECT_TRUE(holds(step(), {4, 21}));
  EXPECT_EQ(trainer.stats().traces, 2);

  EXPECT_ERROR(trainer.set_optimiser_state(optim::setup(optim::Adam{}, ones({1}))), "set_optimiser_state");
  trainer.set_optimiser_state(optim::setup(optim::Momentum{.lr = 2}, params));
  EXPECT_TRUE(holds(step(), {6, 23}));
}

TEST(Trainer, KeepsTiesAndSurvivesAGradientThatCannotBeClipped) {
  const nn::Chain model{nn::Dense(2, 2), nn::Dense(2, 2)};
  const Tree params = share_parameters(nn::setup(random::key(0), model).params, {{"0", "1"}});
  Trainer trainer(model, params, {}, optim::Chain{optim::ClipNorm{}, optim::Adam{}}, nn::mse);
  EXPECT_ERROR(trainer.step(full({3, 2}, kNaN), ones({3, 2})), "ClipNorm");
  EXPECT_TRUE(trees_close(trainer.params(), params, 0) && holds(trainer.optimiser_state().step(), {0}));
  trainer.step(ones({3, 2}), ones({3, 2}));
  const Tree trained = trainer.params();
  EXPECT_TRUE(are_tied(trained.at("0.weight"), trained.at("1.weight")));
  EXPECT_FALSE(trees_close(trained, params, 1e-4));
}

}  // namespace
}  // namespace weft::test
