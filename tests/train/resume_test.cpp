// What `fit` refuses to lose or to mix up.

#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class Resuming : public file_tests::FolderTest {
 protected:
  static std::pair<Tensor, Tensor> line(double slope) {
    const Tensor x = reshape(arange(8, DType::f32), {8, 1}) / 8;
    return {x, slope * x};
  }

  template <class Goal = Loss>
  static Trainer make(const optim::Number& rate = 0.1, const Goal& goal = nn::mse) {
    const nn::Dense model(1, 1);
    return {model, nn::setup(random::key(0), model).params, {}, optim::Descent{.lr = rate}, goal};
  }

  static Objective with_statistic(const std::string& name) {
    return [=](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
      return std::tuple{nn::mse(model(batch.at("0"), params, state).first, batch.at("1")), state,
                        Tree{{name, scalar(9.F)}}};
    };
  }

  FitOptions until(std::int64_t epochs) const { return {.epochs = epochs, .checkpoint = path("run.ckpt")}; }
};

TEST_F(Resuming, NeverTakesATrainerBack) {
  Trainer trainer = make();
  fit(trainer, line(2), until(1));
  for (int step = 0; step < 50; ++step) trainer.step(line(2));
  trainer.save(path("copy.ckpt"));
  fit(trainer, line(2), {.epochs = 2, .checkpoint = folder_ + "/./run.ckpt"});
  EXPECT_EQ(trainer.steps(), 52);

  Trainer stranger = make();
  for (int step = 0; step < 60; ++step) stranger.step(line(2));
  EXPECT_ERROR(fit(stranger, line(2), until(3)), "60 steps", "only 52", "restore");
  EXPECT_EQ(stranger.steps(), 60);
}

TEST_F(Resuming, KeepsTheLastFiniteCheckpoint) {
  Trainer trainer = make(1e4);
  EXPECT_ERROR(fit(trainer, line(2), until(20)), "diverged", "params.");
  EXPECT_ERROR(fit(trainer, line(2), until(20)), "diverged");
  EXPECT_TRUE(all_finite(io::load_checkpoint(path("run.ckpt"))["params"]).item<bool>());
}

TEST_F(Resuming, SavesAnInfinityThatWasThereFromTheStart) {
  const Tree params{{"w", ones({1})}, {"floor", full({1}, -kInfinity)}};
  const auto objective = [](const nn::Layer&, const Tree& p, const Tree& state, const Tree&) {
    return std::tuple{sum(maximum(p.at("w"), p.at("floor"))), state, Tree()};
  };
  Trainer trainer(nn::Layer(identity), params, {}, optim::Descent{}, objective);
  EXPECT_EQ(fit(trainer, line(1), until(3)).epochs.size(), 3);
}

TEST_F(Resuming, NeedsTheSameDataUnlessAskedToGoOn) {
  Trainer first = make();
  fit(first, line(2), until(2));
  Trainer second = make();
  EXPECT_ERROR(fit(second, line(-2), until(2)), "other training data", "resume");
  EXPECT_ERROR(fit(second, line(-2), until(4)), "other training data");
  EXPECT_EQ(second.steps(), 0);

  FitOptions further = until(4);
  further.resume = true;
  second.restore(path("run.ckpt"));
  EXPECT_EQ(fit(second, line(-2), further).epochs.size(), 4);
  // The program that did both can be run again.
  Trainer third = make();
  fit(third, line(2), until(2));
  fit(third, line(-2), further);
  EXPECT_TRUE(trees_close(third.params(), second.params(), 0));
}

TEST_F(Resuming, NeedsTheSameValidationDataForEarlyStopping) {
  const auto run = [&](std::int64_t epochs, double slope) {
    Trainer trainer = make();
    FitOptions options = until(epochs);
    options.validation = line(slope);
    options.early_stopping = {};
    return fit(trainer, line(2), options).epochs.size();
  };
  run(1, 2);
  EXPECT_ERROR(run(2, 3), "other validation data");
  EXPECT_EQ(run(2, 2), 2);
}

TEST_F(Resuming, NeedsTheSettingsThatTheRunBeganWith) {
  Trainer first = make(0.125);
  FitOptions options = until(1);
  options.on_epoch = [&](const Epoch&) { first.adjust({{"lr", 0.0625}}); };
  fit(first, line(2), options);

  Trainer faster = make(0.5);
  EXPECT_ERROR(fit(faster, line(2), until(2)), "lr was 0.125, and is 0.5", "adjust");
  Trainer scheduled = make(optim::ExponentialDecay{.start = 0.125, .gamma = 0.5});
  EXPECT_ERROR(fit(scheduled, line(2), until(2)), "lr");
  Trainer frozen = make(0.125);
  frozen.freeze("bias");
  EXPECT_ERROR(fit(frozen, line(2), until(2)), "frozen");
  Trainer same = make(0.125);
  fit(same, line(2), until(2));
  EXPECT_TRUE(holds(same.optimiser_state().hyperparameter("lr"), {0.0625}));
}

TEST_F(Resuming, AddsToTheHistoryOfEarlierRuns) {
  const std::string file = write("history.csv",
                                 "\xef\xbb\xbf"
                                 "epoch;loss;\"a;b\"\n1;0.5;7\n");
  const auto epochs_in_file = [&] {
    std::istringstream lines(file_tests::content_of(file));
    std::string numbers;
    for (std::string row; std::getline(lines, row);) numbers += row[0];
    return numbers;
  };
  const auto run = [&](std::int64_t epochs) {
    Trainer trainer = make(0.1, with_statistic("nine"));
    FitOptions options = until(epochs);
    options.history_file = file;
    fit(trainer, line(2), options);
    return trainer;
  };
  run(2);
  EXPECT_TRUE(file_tests::content_of(file).starts_with("epoch,loss,\"a;b\",nine\r\n1,0.5,7,\r\n"));
  Trainer trainer = run(3);
  EXPECT_EQ(epochs_in_file(), "e1123");
  const std::string before = file_tests::content_of(file);
  fit(trainer, line(2), {.history_file = file});
  EXPECT_TRUE(file_tests::content_of(file).starts_with(before));
  EXPECT_EQ(epochs_in_file(), "e11231");

  EXPECT_ERROR(fit(trainer, line(2), {.history_file = write("data.csv", "x,y\n1,2\n")}), "not a history");
  EXPECT_ERROR(fit(trainer, line(2), {.history_file = path("history.json")}), ".json");
}

TEST_F(Resuming, KeepsAStatisticOutOfOtherColumns) {
  for (const std::string name : {"epoch", "validation_loss"}) {
    Trainer trainer = make(0.1, with_statistic(name));
    EXPECT_ERROR(fit(trainer, line(2), {.validation = line(3)}), '"' + name + '"', "Rename");
  }
}

TEST_F(Resuming, NeedsSomethingToTrain) {
  Trainer trainer = make();
  trainer.freeze();
  EXPECT_ERROR(fit(trainer, line(2)), "nothing to train");
  Trainer empty(nn::Layer(relu), {}, {}, optim::Descent{}, nn::mse);
  EXPECT_ERROR(fit(empty, line(2)), "nothing to train");
}

TEST_F(Resuming, TakesNoTargetFromTheOrderOfAMap) {
  using Map = std::map<std::string, Tensor>;
  const auto [x, y] = line(3);
  Trainer trainer = make();
  const Tensor loss = trainer.evaluate(Tree{{"a", x}, {"b", y}}).loss;
  EXPECT_ERROR(trainer.evaluate(Map{{"a", x}, {"b", y}}), "\"a\" and \"b\"", "pair");
  EXPECT_ERROR(fit(trainer, Map{{"noisy", x}, {"clean", y}}), "which is the target");
  EXPECT_ERROR(trainer.step(to_tree(Map{{"noisy", x}, {"clean", y}})), "which is the target");
  EXPECT_TRUE(is_equal(trainer.evaluate(Map{{"noisy", x}, {"label", y}}).loss, loss));
  EXPECT_TRUE(is_equal(trainer.evaluate(Map{{"input", x}, {"output", y}}).loss, loss));
}

TEST_F(Resuming, WeighsEachBatchByTheLabelsThatCount) {
  const nn::Dense model(2, 3);
  const Tree params = nn::setup(random::key(0), model).params;
  const std::pair data{sample({8, 2}), tensor({0, 2, 1, -100, -100, -100, 2, 2})};
  const auto weighted = [](const Tensor& p, const Tensor& y) {
    return nn::cross_entropy(p, y, {.weight = tensor({1.F, 5.F, 0.5F})});
  };
  for (const Loss& loss : {Loss(nn::cross_entropy), Loss(weighted)}) {
    Trainer trainer(model, params, {}, optim::Descent{.lr = 0}, loss);
    const Epoch epoch = fit(trainer, data, {.batch_size = 2, .validation = data}).epochs[0];
    const auto whole = trainer.evaluate(data).loss.item<double>();
    EXPECT_NEAR(epoch["validation_loss"], whole, 1e-6);
    EXPECT_NEAR(epoch["loss"], whole, 1e-6);
  }
}

TEST_F(Resuming, TakesUpItsOwnFileIfAnotherTrainerHasGoneFurther) {
  Trainer first = make();
  fit(first, line(2), until(1));
  Trainer second = make();
  fit(second, line(2), until(5));
  fit(first, line(2), until(2));
  EXPECT_EQ(first.steps(), second.steps());
}

TEST_F(Resuming, ANaNLossWithAFiniteGradientDoesNotPassTheGuard) {
  const nn::Dense model(1, 1);
  const Loss loss = [](const Tensor& out, const Tensor& y) { return nn::mse(out, y) + kNaN; };
  Trainer trainer(model, nn::setup(random::key(0), model).params, {}, optim::Descent{}, loss,
                  {.non_finite = NonFinite::raise});
  EXPECT_ERROR(trainer.step(line(2).first, line(2).second), "the loss is NaN");
}

TEST_F(Resuming, RefusesAnotherBatchSize) {
  Trainer first = make();
  fit(first, line(2), until(1));
  Trainer second = make();
  FitOptions options = until(1);
  options.batch_size = 2;
  EXPECT_ERROR(fit(second, line(2), options), "batch_size was", "is 2");
}

TEST_F(Resuming, NoSaveReplacesAGoodFileByAWorseOne) {
  Trainer trainer = make();
  trainer.save(path("run.ckpt"));
  EXPECT_ERROR(io::save(path("run.ckpt"), trainer.params()), "checkpoint");
  io::save(path("best.safetensors"), trainer.params());
  EXPECT_ERROR(io::save(path("best.safetensors"), Tree()), "empty", "2 tensors");
  trainer.step(line(2).first, line(kNaN).second);
  EXPECT_ERROR(trainer.save(path("run.ckpt")), "Trainer::save", "diverged");
}

TEST_F(Resuming, ALossCountsByItsLabelsOnlyIfItIsNothingButACrossEntropy) {
  const Loss mixed = [](const Tensor& out, const Tensor& y) {
    return nn::mse(out, y) + nn::cross_entropy(out, full({out.size(0)}, -100));
  };
  Trainer trainer = make(0, mixed);
  const auto expected = trainer.evaluate(to_tree(line(2))).loss.item<double>();
  EXPECT_NEAR(fit(trainer, line(2), {.epochs = 1}).epochs[0]["loss"], expected, 1e-6);
}

TEST_F(Resuming, ABranchOfAFileDoesNotSayWhichPartIsTheTarget) {
  const auto [x, y] = line(2);
  io::save(path("d.safetensors"), Tree{{"train.answers", y}, {"train.questions", x}});
  EXPECT_ERROR(make().evaluate(io::load(path("d.safetensors"))["train"]), "answers", "questions");
}

}  // namespace
}  // namespace weft::test
