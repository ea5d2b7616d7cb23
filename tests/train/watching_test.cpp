#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Spring {
  Tensor stiffness, rest;
  WEFT_FIELDS(stiffness, rest)
};

class BareTrainer : public file_tests::FolderTest {};

TEST_F(BareTrainer, FitsAStructWithOrWithoutBatches) {
  const Spring start{ones({}), zeros({})};
  const auto misfit = [](const Spring& spring, const Tree& batch) {
    return mean(square(spring.stiffness * (batch.at("x") - spring.rest) - batch.at("force")));
  };
  const Tree data{{"x", linspace(0, 2, 16)}, {"force", 3 * (linspace(0, 2, 16) - 0.5)}};
  Trainer batched(start, optim::Adam{.lr = 0.05}, misfit);
  Trainer whole(start, optim::Adam{.lr = 0.05},
                [&](const Spring& spring) { return std::pair{misfit(spring, data), Tree{{"k", spring.stiffness}}}; });
  fit(batched, data, {.epochs = 400, .batch_size = 16});
  for (int step = 0; step < 400; ++step) whole.step();
  EXPECT_TRUE(holds(batched.params(start).rest, {0.5}, 1e-3));
  EXPECT_TRUE(holds(whole.evaluate().statistics.at("k"), {3}, 1e-3));
}

TEST_F(BareTrainer, APlateauLowersTheRateAsPyTorchDoesAlsoAcrossAResume) {
  const auto flat = [](const Tensor& x) { return 0 * x + 1; };
  std::vector<double> rates;
  for (const std::int64_t epochs : {4, 10}) {
    Trainer trainer(ones({}), optim::Descent{.lr = 1}, flat);
    const auto note = [&](const Epoch&) {
      rates.push_back(trainer.optimiser_state().hyperparameter("lr").item<double>());
    };
    const ReduceOnPlateau rule{.monitor = "loss", .factor = 0.5, .patience = 1, .cooldown = 1, .min_lr = 0.2};
    fit(trainer, ones({1}),
        {.epochs = epochs, .on_epoch = note, .checkpoint = path("run.ckpt"), .reduce_on_plateau = rule});
  }
  EXPECT_THAT(rates, testing::ElementsAre(1, 1, 0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.2, 0.2));
  Trainer scheduled(ones({}), optim::Descent{.lr = optim::ExponentialDecay()}, flat);
  EXPECT_ERROR(fit(scheduled, ones({1}), {.reduce_on_plateau = ReduceOnPlateau{.monitor = "loss"}}),
               "follows a schedule");
}

TEST_F(BareTrainer, WritesTensorBoardsRecords) {
  Trainer trainer(ones({}), optim::Descent{.lr = 0}, [](const Tensor& x) { return 1.5 * x; });
  fit(trainer, ones({3}), {.batch_size = 1, .log_folder = path("logs/a"), .log_steps = 2});
  const std::string events = file_tests::content_of(std::filesystem::directory_iterator(path("logs/a"))->path());
  using namespace std::string_literals;
  // The length of the first record, and its checksum, as every file of TensorFlow's has them but for the step of 0.
  EXPECT_EQ(events.substr(0, 8), "\x1a\0\0\0\0\0\0\0"s);
  EXPECT_TRUE(mentions(events, {"brain.Event:2", "\x10\x02\x2a\x12\x0a\x10\x0a\x09step_loss\x15\0\0\xc0\x3f"s,
                                "\x10\x03\x2a\x0d\x0a\x0b\x0a\x04loss\x15\0\0\xc0\x3f"s}));
}

TEST_F(BareTrainer, ACheckpointOmitsTheMomentsThatFrozenParametersNeverUsed) {
  const Tree params{{"base", sample({100, 100})}, {"adapter", sample({10})}};
  const auto loss = [](const Tree& p) { return sum(square(p.at("base"))) + sum(square(p.at("adapter"))); };
  Trainer first(params, optim::Adam(), loss), second(params, optim::Adam(), loss);
  first.freeze("base");
  first.step();
  first.save(path("run.ckpt"));
  EXPECT_LT(std::filesystem::file_size(path("run.ckpt")), 50'000U);
  second.step();
  second.restore(path("run.ckpt"));
  for (Trainer* trainer : {&first, &second}) {
    trainer->thaw();
    trainer->step();
  }
  EXPECT_TRUE(trees_close(second.params(), first.params(), 0));
}

}  // namespace
}  // namespace weft::test
