#include <sys/wait.h>

#include <csignal>
#include <random>
#include <stop_token>

#include "io/support.hpp"
#include "support/checks.hpp"
#include "train/checkpoint_run.hpp"

namespace weft::test {
namespace {

class CheckpointFile : public file_tests::FolderTest, public CheckpointRun {
 protected:
  static Tree unbroken(std::int64_t epochs) {
    Trainer trainer = start();
    return everything(trainer, go(trainer, {.epochs = epochs}));
  }

  std::string file() const { return path("run.ckpt"); }
};

TEST_F(CheckpointFile, KeepsAllOfATree) {
  const Tensor shared = tied(arange(3));
  const Tree tree{{"z", shared},
                  {"a.tied", shared},
                  {"a.nothing", Tree()},
                  {"wide", file_tests::complex_sample(DType::c128)},
                  {"flag", true},
                  {"count", -7},
                  {"third", 1.0 / 3},
                  {"far", -kInfinity},
                  {"text", Tree(std::string("\"=ü\n\\"))}};
  io::save_checkpoint(file(), tree);
  const Tree loaded = io::load_checkpoint(file());
  EXPECT_EQ(to_string(loaded), to_string(tree));
  EXPECT_TRUE(trees_close(loaded, tree, 0));
  EXPECT_EQ(loaded.value("third"), tree.value("third"));
}

TEST_F(CheckpointFile, ResumesStepsBitForBit) {
  const Tensor x = sample({8, 3}, DType::f64);
  const Tensor y = sample({8, 1}, DType::f64);
  Trainer first = start();
  for (int step = 0; step < 10; ++step) first.step(step == 4 ? x * kNaN : x, y);
  first.set_state(nn::testmode(first.state(), "1"));
  first.save(file(), {{"epoch", 3}, {"key", random::key(5)}});

  Trainer second = start(9);
  EXPECT_EQ(second.restore(file()).value("epoch"), Tree::Value(std::int64_t{3}));
  for (int step = 0; step < 10; ++step) EXPECT_TRUE(is_equal(second.step(x, y), first.step(x, y)));
  EXPECT_TRUE(trees_close(everything(second, {}), everything(first, {}), 0));
  EXPECT_EQ(second.skipped_steps(), 1);
}

TEST_F(CheckpointFile, BringsItsTiesItsCarryAndItsLossScale) {
  const nn::Chain model{nn::Dense(2, 2), nn::StatefulRecurrentCell(nn::GRUCell(2, 2)), nn::Dense(2, 2)};
  const auto [params, state] = nn::setup(random::key(0), model);
  const auto with = [&, state = state](const Tree& own) {
    return Trainer(model, own, state, optim::Adam{}, nn::mse, {.compute_dtype = DType::f16});
  };
  Trainer first = with(share_parameters(params, {{"0", "2"}}));
  const Tensor x = sample({4, 2}) * 20;
  for (int step = 0; step < 12; ++step) first.step(x, x);
  ASSERT_GT(first.skipped_steps(), 0);
  first.save(file());
  Trainer second = with(params);
  second.restore(file());
  for (int step = 0; step < 3; ++step) EXPECT_TRUE(is_equal(second.step(x, x), first.step(x, x)));
  EXPECT_EQ(to_string(second.params()), to_string(first.params()));
}

TEST_F(CheckpointFile, ResumesALoopThatWasStoppedWithinAnEpoch) {
  Trainer first = start();
  std::stop_source source;
  const auto ask = [&](const StepResult& /*step*/) { first.steps() == 10 && source.request_stop(); };
  go(first, {.epochs = 4, .stop = source.get_token(), .on_step = ask, .checkpoint = file()});
  Trainer second = start(9);
  second.restore(file());
  EXPECT_ERROR(fit(second, std::pair{ones({9, 3}), ones({9, 1})}, {.epochs = 4, .resume = true}), "52 rows", "9 rows");
  for (Trainer* trainer : {&first, &second}) {
    EXPECT_TRUE(trees_close(everything(*trainer, go(*trainer, {.epochs = 4, .resume = true})), unbroken(4), 0));
  }
}

TEST_F(CheckpointFile, KeepsWhatChangesBetweenTwoCallsOfFit) {
  const std::pair data{sample({16, 3}, DType::f64), sample({16, 1}, DType::f64)};
  Trainer trainer = start();
  trainer.freeze("0");
  const auto note = [&](const Epoch& epoch) { trainer.save(file(), {{"seen", epoch.number}}); };
  fit(trainer, data, {.epochs = 3, .early_stopping = {.monitor = "loss"}, .on_epoch = note, .checkpoint = file()});
  const Tree before = trainer.params();
  trainer.thaw();
  fit(trainer, data, {.epochs = 9, .checkpoint = file()});
  EXPECT_FALSE(trees_close(trainer.params()["0"], before["0"], 1e-6));
  EXPECT_TRUE(trees_close(io::load_checkpoint(file())["params"], trainer.params(), 0));
  EXPECT_EQ(start().restore(file()).value("seen"), Tree::Value(std::int64_t{3}));
  EXPECT_GT(
      fit(trainer, data, {.epochs = 12, .early_stopping = {.monitor = "loss"}, .checkpoint = file()}).best().number, 9);
}

TEST_F(CheckpointFile, NamesEachRuleAsVersionOneDoes) {
  using namespace optim;
  const Chain all{Descent{},  Momentum{},  Nesterov{},    Rprop{},     Lion{},     AdaGrad{},  RMSProp{},
                  AdaDelta{}, Adam{},      AMSGrad{},     RAdam{},     AdamW{},    AdaMax{},   NAdam{},
                  OAdam{},    AdaBelief{}, WeightDecay{}, SignDecay{}, ClipGrad{}, ClipNorm{}, AccumGrad{}};
  Trainer(nn::Identity(), {{"w", ones({1})}}, {}, all, nn::mse).save(file());
  EXPECT_EQ(to_string(io::load_checkpoint(file())["optimiser.rules"]),
            "Descent, Momentum, Nesterov, Rprop, Lion, AdaGrad, RMSProp, AdaDelta, Adam, AMSGrad, RAdam, AdamW, "
            "AdaMax, NAdam, "
            "OAdam, AdaBelief, WeightDecay, SignDecay, ClipGrad, ClipNorm, AccumGrad");
}

TEST_F(CheckpointFile, SurvivesAHundredKills) {
  constexpr std::int64_t kEpochs = 130;  // more steps than all of the killed runs may take
  const Tree expected = unbroken(kEpochs);
  std::mt19937 engine(0);
  for (int kill = 0; kill < 100; ++kill) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe(ends.data()), 0);
    const pid_t child = ::fork();
    if (child == 0) {
      const auto report = [&, steps = 0](const StepResult& /*step*/) mutable {
        if (::write(ends[1], "", 1) != 1 || ++steps == 9) ::pause();
      };
      Trainer trainer = start();
      go(trainer, {.epochs = kEpochs,
                   .on_step = report,
                   .history_file = path("run.csv"),
                   .checkpoint = file(),
                   .checkpoint_steps = 1});
      std::_Exit(1);
    }
    // A run spends most of its time saving, once it has started.
    ::close(ends[1]);
    char byte = 0;
    for (auto steps = engine() % 6; steps > 0; --steps) ASSERT_EQ(::read(ends[0], &byte, 1), 1);
    ::usleep(engine() % 3000);
    ::kill(child, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    ::close(ends[0]);
    ASSERT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
  }
  EXPECT_GT(std::get<std::int64_t>(io::load_checkpoint(file()).value("steps")), 100);
  Trainer trainer = start();
  const History history = go(trainer, {.epochs = kEpochs, .history_file = path("run.csv"), .checkpoint = file()});
  EXPECT_TRUE(trees_close(everything(trainer, history), expected, 0));
  EXPECT_EQ(std::ranges::count(file_tests::content_of(path("run.csv")), '\n'), kEpochs + 1);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_), {}), 2);
}

TEST_F(CheckpointFile, StaysWholeWhenAWriteFails) {
  Trainer trainer = start();
  trainer.save(file());
  const std::string before = file_tests::content_of(file());
  const auto fill_the_disk = [&] {
    const file_tests::FileSizeLimit limit(1000, SIG_IGN);
    go(trainer, {.checkpoint = file()});
  };
  EXPECT_ERROR(fill_the_disk(), "run.ckpt", "File too large");
  EXPECT_EQ(file_tests::content_of(file()), before);
}

TEST_F(CheckpointFile, OfVersionOneGoesOnAsItsRunDid) {
  const std::string old = "tests/fixtures/checkpoint_v1.safetensors";
  Trainer trainer = start(9);
  const Tree extra = trainer.restore(old);
  EXPECT_EQ(trainer.steps(), 10);
  EXPECT_EQ(extra.value("note"), Tree::Value(std::string("version 1")));
  EXPECT_TRUE(
      trees_close(everything(trainer, go(trainer, {.epochs = 4, .resume = true})), extra["after_four_epochs"], 1e-6));
}

TEST_F(CheckpointFile, ThatDoesNotFitChangesNothing) {
  const auto with = [](const nn::Layer& model, const optim::Rule& rule) {
    const auto [params, state] = nn::setup(random::key(0), model);
    return Trainer(model, params, state, rule, nn::mse);
  };
  with(nn::Dense(2, 3), optim::Adam{.lr = optim::StepDecay{.start = 1, .step_size = 5}}).save(file());
  Trainer trainer = with(nn::Dense(2, 3), optim::Adam{});
  const Tree before = everything(trainer, {});
  EXPECT_ERROR(trainer.restore(file()), "run.ckpt", "lr follows a schedule");
  EXPECT_TRUE(trees_close(everything(trainer, {}), before, 0));
  EXPECT_ERROR(with(nn::Dense(2, 3), optim::Lion{}).restore(file()), "Adam", "Lion");
  EXPECT_ERROR(with(nn::Dense(2, 4), optim::Adam{}).restore(file()), "'params.weight' is float32[3, 2]",
               "'params.bias'");

  EXPECT_ERROR(with(nn::Dense(2, 3), optim::Adam{.lr = optim::StepDecay{.start = 2, .step_size = 5}}).restore(file()),
               "gives 1", "gives 2");
  with(nn::Dense(2, 3), optim::PerPath{{"bias", optim::Descent{}}, {"", optim::Descent{}}}).save(file());
  EXPECT_ERROR(with(nn::Dense(2, 3), optim::Chain{optim::Descent{}, optim::Descent{}}).restore(file()),
               "other parameters");

  trainer.save(file());
  std::string content = file_tests::content_of(file());
  content[content.size() - 20] ^= 1;
  EXPECT_ERROR(trainer.restore(write("damaged", content)), "checksum");
  std::filesystem::remove(file());
  io::save(file(), trainer.params());
  EXPECT_ERROR(trainer.restore(file()), "not a checkpoint");
  std::filesystem::remove(file());
  io::save(file(), Tree(), {.metadata = {{"weft.checkpoint", "2"}, {"weft.tree", "[]"}}});
  EXPECT_ERROR(trainer.restore(file()), "version 2");
}

}  // namespace
}  // namespace weft::test
