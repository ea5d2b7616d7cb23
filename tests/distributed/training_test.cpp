#include <mpi.h>
#include <unistd.h>

#include <filesystem>
#include <stop_token>

#include "distributed/problem.hpp"

namespace weft::test {
namespace {

class Ranks : public testing::Test {
 protected:
  optim::Rule shared(const optim::Rule& rule) const { return optim::Chain{distributed::Average{world_}, rule}; }
  Tree share() const { return data::batches(problem_.data, 41, {.shard = world_.shard()})[0]; }
  bool is_last() const { return world_.rank() == world_.size() - 1; }

  void expect_same_bits_everywhere(const auto& tree) const {
    EXPECT_TRUE(all_close(detail::flatten(tree), detail::flatten(world_.broadcast(tree)), 0));
  }

  /// The same on every rank.
  std::string path(const std::string& name) const {
    const int job = world_.broadcast(scalar(getpid())).item<int>();
    return std::filesystem::temp_directory_path() / ("weft-" + std::to_string(job) + "-" + name);
  }

  distributed::World world_;
  Problem problem_;
};

TEST_F(Ranks, TrainAsOneProcessDoesWithTiedAndFrozenParameters) {
  const optim::Chain rule{optim::ClipNorm{.max_norm = 0.3}, optim::AdamW{.lr = 0.01}};
  Trainer alone = problem_.trainer(rule);
  // Rank 0's values count.
  if (world_.rank() > 0) problem_.params = tree_map([](const Tensor& x) { return x * 2; }, problem_.params);
  Trainer together = problem_.trainer(shared(rule));
  const FitOptions options{.epochs = 5, .batch_size = 8, .shuffle = random::key(1), .validation = problem_.data};
  for (Trainer* trainer : {&alone, &together}) trainer->freeze("0.weight");
  const Tensor frozen = alone.params().at("0.weight");
  const History expected = fit(alone, problem_.data, options);
  const History history = fit(together, problem_.data, options);

  EXPECT_TRUE(trees_close(together.params(), alone.params(), 1e-10));
  EXPECT_TRUE(is_equal(together.params().at("0.weight"), frozen));
  EXPECT_TRUE(is_equal(together.params().at("1.weight"), together.params().at("2.weight")));
  EXPECT_LT(history.epochs[4]["loss"], 0.9 * history.epochs[0]["loss"]);
  for (const char* name : {"loss", "validation_loss"})
    EXPECT_NEAR(history.epochs[4][name], expected.epochs[4][name], 1e-10);
  expect_same_bits_everywhere(together.params());
  expect_same_bits_everywhere(together.optimiser_state());
}

TEST_F(Ranks, WeightTheirGradientsInAStepOfTheirOwn) {
  const auto step = [&](const optim::State& moments, const Tree& params, const Tree& batch) {
    const auto loss = [&](const Tree& p) {
      return nn::cross_entropy(problem_.model(batch.at("x"), p, {}).first, batch.at("y"));
    };
    return optim::update(moments, params, grad(loss)(params));
  };
  const Tree expected = step(optim::setup(optim::Descent{}, problem_.params), problem_.params, problem_.data).second;
  const auto rows = share().at("x").size(0);
  const optim::State moments =
      optim::adjust(optim::setup(shared(optim::Descent{}), problem_.params), {{"weight", rows}});
  EXPECT_TRUE(trees_close(step(moments, problem_.params, share()).second, expected, 1e-12));
  EXPECT_TRUE(trees_close(jit(step)(moments, problem_.params, share()).second, expected, 1e-12));
}

TEST_F(Ranks, TakeTheWeightThatAnObjectiveGives) {
  const auto masked = [](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    const Tensor counts = batch.at("y") != 0;
    const Tensor error = sum(square(model(batch.at("x"), params, state).first), -1);
    const Tensor total = sum(counts).to(DType::f64);
    return std::tuple{sum(where(counts, error, 0)) / total, state, Tree{{"batch_weight", total}, {"errors", error}}};
  };
  Trainer alone(problem_.model, problem_.params, {}, optim::Descent{}, masked);
  Trainer together(problem_.model, problem_.params, {}, shared(optim::Descent{}), masked);
  const GradientResult halfway = together.compute_gradients(share());
  EXPECT_TRUE(is_close(halfway.loss, alone.step(problem_.data).loss, 1e-12));
  EXPECT_EQ(halfway.statistics.at("errors").size(), share().at("y").size());
  together.apply_gradients(halfway.gradients);
  EXPECT_TRUE(trees_close(together.params(), alone.params(), 1e-12));
}

TEST_F(Ranks, ShareRunningStatisticsButNotRandomKeys) {
  const nn::Chain model{nn::BatchNorm(5), nn::Dropout(0.5), nn::Dense(5, 3)};
  const auto [params, state] = nn::setup(random::key(0), model, {.dtype = DType::f64});
  Trainer alone(model, params, state, optim::Adam{}, nn::cross_entropy);
  Trainer together(model, params, state, shared(optim::Adam{}), nn::cross_entropy);
  alone.step(problem_.data);
  together.step(share());
  EXPECT_TRUE(is_close(together.state().at("0.running_mean"), alone.state().at("0.running_mean"), 1e-12));
  expect_same_bits_everywhere(together.state()["0"]);
  const Tensor key = detail::flatten(together.state()["1"])[0];
  EXPECT_EQ((world_.broadcast(key) == key).item<bool>(), world_.rank() == 0);
}

TEST_F(Ranks, ShareRunningStatisticsWithAnEmptyShare) {
  const nn::Chain model{nn::InstanceNorm(1, {.track_running_stats = true}), nn::Flatten(), nn::BatchNorm(5)};
  const auto [params, state] = nn::setup(random::key(0), model, {.dtype = DType::f64});
  Trainer alone(model, params, state, optim::Adam{}, nn::cross_entropy);
  Trainer together(model, params, state, shared(optim::Adam{}), nn::cross_entropy);
  const Tensor x = reshape(problem_.x, {41, 1, 5});
  const Tensor y = problem_.data.at("y");
  const int rows = is_last() ? 41 : 0;
  alone.step(x, y);
  together.step(slice(x, 0, 0, rows), slice(y, 0, 0, rows));
  EXPECT_TRUE(trees_close(together.state(), alone.state(), 1e-12));
  EXPECT_TRUE(trees_close(together.params(), alone.params(), 1e-10));
}

TEST_F(Ranks, WithDifferentModelsFailAtSetUp) {
  EXPECT_ERROR(problem_.trainer(optim::Chain{optim::Adam{}, distributed::Average{world_}}), "Average", "first rule");
  if (world_.size() == 1) GTEST_SKIP();
  Problem other;
  if (is_last()) other.params.set("3.bias", zeros({4}, DType::f64));
  EXPECT_ERROR(other.trainer(shared(optim::Adam{})), "\"3.bias\" is float64[3] on rank 0", "float64[4]");
  other.params = is_last() ? untied(problem_.params) : problem_.params;
  EXPECT_ERROR(other.trainer(shared(optim::Adam{})), "\"2.weight\"", "tied to \"1.weight\"");
  EXPECT_ERROR(problem_.trainer(is_last() ? shared(optim::Descent{}) : shared(optim::Adam{})), "optimiser", "absent");

  Trainer trainer = problem_.trainer(shared(optim::Adam{}));
  EXPECT_ERROR(fit(trainer, problem_.data, {.shuffle = random::key(world_.rank())}), "\"shuffle\"");
  if (is_last()) trainer.freeze("3");
  EXPECT_ERROR(trainer.step(share()), "gradients.3.weight", "absent");
}

TEST_F(Ranks, NoticeValuesThatOnlyOneWasGiven) {
  if (world_.size() == 1) GTEST_SKIP();
  Trainer trainer = problem_.trainer(shared(optim::Adam{}));
  trainer.adjust({{"lr", is_last() ? 0.1 : 0.2}});
  EXPECT_ERROR(trainer.step(share()), "different values", "adjust");
  trainer.adjust({{"lr", 0.1}});
  trainer.step(share());
  if (world_.rank() == 0) trainer.set_params(problem_.params);
  EXPECT_ERROR(trainer.step(share()), "different values");
  trainer.set_params(problem_.params);
  trainer.step(share());
  expect_same_bits_everywhere(trainer.params());
}

TEST_F(Ranks, TakeOverARunFromOneProcessAndHandItBack) {
  const std::string own = path("handed") + std::to_string(world_.rank());
  const optim::Chain rule{optim::ClipNorm{}, optim::Adam{.lr = optim::CosineDecay{.steps = 5}}};
  Trainer alone = problem_.trainer(rule);
  Trainer together = problem_.trainer(shared(rule));
  Trainer again = problem_.trainer(rule);
  alone.step(problem_.data);
  alone.save(own);
  together.restore(own);
  together.step(share());
  together.save(own);
  again.restore(own);
  again.step(problem_.data);
  std::filesystem::remove(own);
  for (int step = 0; step < 2; ++step) alone.step(problem_.data);
  EXPECT_TRUE(trees_close(again.params(), alone.params(), 1e-10));
}

TEST_F(Ranks, AllSkipAStepThatIsNotFiniteOnOne) {
  Tree bad = share();
  if (is_last()) bad.set("x", bad.at("x") * kNaN);
  Trainer skipping = problem_.trainer(shared(optim::Adam{}), {.non_finite = NonFinite::skip});
  skipping.step(bad);
  EXPECT_EQ(skipping.skipped_steps(), 1);
  EXPECT_TRUE(trees_close(skipping.params(), problem_.params, 0));
  Trainer raising = problem_.trainer(shared(optim::Adam{}), {.non_finite = NonFinite::raise});
  EXPECT_ERROR(raising.step(bad), "0.weight", "not finite");
  raising.step(share());
  EXPECT_EQ(raising.steps(), 1);
}

TEST_F(Ranks, AllFailAStepThatFailsOnOneAndGoOn) {
  Trainer trainer = problem_.trainer(shared(optim::Adam{}));
  const Tensor x = share().at("x");
  const Tensor y = share().at("y");
  EXPECT_ERROR(trainer.step(is_last() ? slice(x, 1, 0, 4) : x, y), "Dense 5 -> 6");
  EXPECT_ERROR(trainer.step(x, is_last() ? y * 0 + 77 : y), "77");
  EXPECT_ERROR(trainer.step(x, y * 0 + 77), "77");
  EXPECT_TRUE(trees_close(trainer.params(), problem_.params, 0));

  Trainer alone = problem_.trainer(optim::Adam{});
  EXPECT_TRUE(is_close(trainer.step(x, y), alone.step(problem_.data).loss, 1e-12));
  EXPECT_TRUE(trees_close(trainer.params(), alone.params(), 1e-10));
}

TEST_F(Ranks, FailAtACheckThatOnlyAStatisticNeeds) {
  const auto objective = [&](const nn::Layer& model, const Tree& params, const Tree& state, const Tree& batch) {
    const Tensor out = model(batch.at("x"), params, state).first;
    return std::tuple{mean(out), state, Tree{{"row", take(out, batch.at("y"), 0)}}};
  };
  Trainer trainer(problem_.model, problem_.params, {}, shared(optim::Adam{}), objective);
  EXPECT_ERROR(trainer.step(problem_.x, tensor<std::int64_t>({is_last() ? 99 : 0})), "99");
  EXPECT_TRUE(trees_close(trainer.params(), problem_.params, 0));
}

TEST_F(Ranks, StopTogetherAndResumeOnFewer) {
  const std::string checkpoint = path("run.ckpt");
  FitOptions options{.epochs = 3, .batch_size = 8, .shuffle = random::key(1)};
  Trainer alone = problem_.trainer(optim::Adam{});
  const History expected = fit(alone, problem_.data, options);

  Trainer first = problem_.trainer(shared(optim::Adam{}));
  std::stop_source stop;
  options.checkpoint = checkpoint;
  FitOptions stopped = options;
  stopped.stop = stop.get_token();
  stopped.on_step = [&](const StepResult&) { is_last() && first.steps() == 8 && stop.request_stop(); };
  EXPECT_EQ(fit(first, problem_.data, stopped).reason, StopReason::requested);
  EXPECT_EQ(first.steps(), 8);

  MPI_Comm fewer = MPI_COMM_NULL;
  const bool goes_on = world_.rank() < std::max(world_.size() - 1, 1);
  MPI_Comm_split(MPI_COMM_WORLD, goes_on ? 0 : 1, 0, &fewer);
  if (goes_on) {
    Trainer second = problem_.trainer(
        optim::Chain{distributed::Average{distributed::World::join(MPI_Comm_c2f(fewer))}, optim::Adam{}});
    EXPECT_NEAR(fit(second, problem_.data, options).epochs[1]["loss"], expected.epochs[1]["loss"], 1e-10);
    EXPECT_TRUE(trees_close(second.params(), alone.params(), 1e-10));
  }
  MPI_Comm_free(&fewer);
  if (world_.rank() == 0) std::filesystem::remove(checkpoint);
}

TEST_F(Ranks, AllRestoreIfTheFirstDoes) {
  const std::string checkpoint = path("stages.ckpt");
  Trainer trainer = problem_.trainer(shared(optim::Adam{}));
  fit(trainer, problem_.data, {.epochs = 1, .checkpoint = checkpoint});
  if (world_.rank() == 0) trainer.save(checkpoint + ".first");
  trainer.adjust({{"lr", 0.1}});
  fit(trainer, problem_.data, {.epochs = 2, .checkpoint = checkpoint});
  expect_same_bits_everywhere(trainer.params());
  if (world_.rank() > 0) return;
  std::filesystem::remove(checkpoint);
  std::filesystem::remove(checkpoint + ".first");
}

TEST_F(Ranks, LeaveFilesToTheFirstAndLearnIfItCannotWrite) {
  const std::string history = path("history") + std::to_string(world_.rank());
  Trainer trainer = problem_.trainer(shared(optim::Adam{}));
  fit(trainer, problem_.data, {.history_file = history, .checkpoint = history + ".ckpt"});
  EXPECT_EQ(std::filesystem::remove(history), world_.rank() == 0);
  EXPECT_EQ(std::filesystem::remove(history + ".ckpt"), world_.rank() == 0);
  EXPECT_ERROR(fit(trainer, problem_.data, {.checkpoint = "/absent/run.ckpt"}), "/absent/run.ckpt");
}

}  // namespace
}  // namespace weft::test
