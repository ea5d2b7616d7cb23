#include <stop_token>

#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Each step adds 1 to the only parameter, w. The loss is the mean of `x`, and the statistics depend on w.
Trainer counting(const std::string& name = "w") {
  const auto objective = [name](const nn::Layer& /*model*/, const Tree& params, const Tree& state, const Tree& batch) {
    const Tensor w = params.at("w");
    const Tensor loss = mean(batch.at("x")) + stop_gradient(w) - w;
    return std::tuple{loss, state, Tree{{name, w}, {"miss", abs(w - 3)}, {"rows", batch.at("x")}}};
  };
  return {nn::Identity(), {{"w", zeros({})}}, {}, optim::Descent{.lr = 1}, objective};
}

class Fit : public file_tests::FolderTest {
 protected:
  Trainer trainer_ = counting();
  Tree data_{{"x", arange(10.0)}};
};

TEST_F(Fit, WeighsEachBatchByItsRows) {
  const History history = fit(trainer_, data_, {.epochs = 2, .batch_size = 4, .validation = {{"x", full({6}, 7.0)}}});
  ASSERT_EQ(history.epochs.size(), 2);
  EXPECT_EQ(history.reason, StopReason::finished);
  EXPECT_EQ(
      testing::PrintToString(history.epochs[1]),
      "epoch 2: loss 4.500, w 3.800, miss 0.8000, validation_loss 7.000, validation_w 6.000, validation_miss 3.000");
  EXPECT_ERROR(history.epochs[0]["accuracy"], "accuracy", "loss, w");
}

TEST_F(Fit, ShufflesEachEpochAnew) {
  Tensors seen;
  const auto note = [&](const StepResult& step) { seen.push_back(step.statistics.at("rows")); };
  fit(trainer_, data_, {.epochs = 2, .batch_size = 10, .shuffle = random::key(0), .on_step = note});
  EXPECT_TRUE(is_equal(sort(seen[0]), data_.at("x")) && is_equal(sort(seen[1]), data_.at("x")));
  EXPECT_FALSE(is_equal(seen[0], seen[1]));
}

TEST_F(Fit, StopsEarlyAndGoesBackToTheBestEpoch) {
  const EarlyStopping rule{.monitor = "validation_miss", .patience = 2};
  const History history = fit(trainer_, data_, {.epochs = 50, .validation = data_, .early_stopping = rule});
  EXPECT_EQ(history.reason, StopReason::early_stopping);
  EXPECT_EQ(history.epochs.size(), 5);
  EXPECT_EQ(history.best_epoch, 3);
  EXPECT_TRUE(holds(trainer_.params().at("w"), {3}));
}

TEST_F(Fit, StopsOnRequest) {
  std::stop_source source;
  const auto ask = [&](const StepResult& /*step*/) { trainer_.steps() == 7 && source.request_stop(); };
  const History history =
      fit(trainer_, data_, {.epochs = 9, .batch_size = 2, .stop = source.get_token(), .on_step = ask});
  EXPECT_EQ(history.reason, StopReason::requested);
  EXPECT_EQ(history.epochs.size(), 1);
  EXPECT_EQ(trainer_.steps(), 7);
}

TEST_F(Fit, WritesItsHistoryAfterEachEpochWithNamesAsText) {
  Trainer trainer = counting("=SUM(1,\"2\")");
  std::vector<std::string> files;
  const auto read = [&](const Epoch& /*epoch*/) { files.push_back(file_tests::content_of(path("run.csv"))); };
  fit(trainer, data_, {.epochs = 2, .on_epoch = read, .history_file = path("run.csv")});
  EXPECT_EQ(files[0], "epoch,loss,\"'=SUM(1,\"\"2\"\")\",miss\r\n1,4.5,0,3\r\n");
  EXPECT_EQ(files[1], files[0] + "2,4.5,1,2\r\n");
}

TEST_F(Fit, RefusesBadOptionsBeforeItTrains) {
  EXPECT_ERROR(fit(trainer_, data_, {.history_file = path("absent/run.csv")}), "absent/run.csv");
  EXPECT_ERROR(fit(trainer_, data_, {.early_stopping = EarlyStopping{}}), "no validation data");
  EXPECT_ERROR(fit(trainer_, data_, {.batch_size = 11, .drop_last = true}), "11");
  EXPECT_ERROR(fit(trainer_, std::pair{ones({4}), ones({5})}), "4", "5");
  EXPECT_EQ(trainer_.steps(), 0);
}

}  // namespace
}  // namespace weft::test
