#include <atomic>
#include <ranges>

#include "io/support.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class FitSources : public file_tests::FolderTest {
 protected:
  static Trainer new_trainer() {
    const nn::Dense model(3, 1);
    return {model, nn::setup(random::key(0), model).params, {}, optim::Adam{.lr = 0.05}, nn::mse};
  }
  static std::pair<Tensor, Tensor> batch_at(std::int64_t index) {
    const Tensor x = sample({4, 3}, DType::f32, index);
    return {x, sum(x, -1, {.keepdims = true})};
  }

  /// A run that is stopped within its second epoch, and resumed, must end as one that is not.
  void expect_exact_resume(const auto& data, FitOptions options) const {
    options.epochs = 3;
    Trainer whole = new_trainer(), first = new_trainer(), second = new_trainer();
    const History expected = fit(whole, data, options);
    std::stop_source stop;
    options.checkpoint = path("run.ckpt");
    FitOptions stopping = options;
    stopping.stop = stop.get_token();
    stopping.on_step = [&](const StepResult&) { first.steps() == whole.steps() / 2 && stop.request_stop(); };
    EXPECT_EQ(fit(first, data, stopping).reason, StopReason::requested);
    EXPECT_EQ(fit(second, data, options).epochs.back().metrics, expected.epochs.back().metrics);
    EXPECT_TRUE(trees_close(second.params(), whole.params(), 0));
    EXPECT_LT(expected.epochs.back()["loss"], expected.epochs[0]["loss"]);
    std::filesystem::remove(options.checkpoint);
  }
};

TEST_F(FitSources, FunctionsRangesAndMappedFilesResumeExactly) {
  const auto noisy = [](std::int64_t index, const Tensor& key) {
    return std::pair{batch_at(index).first + 0.1 * random::normal(key, {4, 3}), batch_at(index).second};
  };
  expect_exact_resume(data::Source(7, noisy),
                      {.shuffle = random::key(1), .validation_source = data::Source(2, batch_at)});
  auto odd =
      std::views::iota(0, 14) | std::views::filter([](int k) { return k % 2 == 1; }) | std::views::transform(batch_at);
  expect_exact_resume(data::Source(odd), {});
  expect_exact_resume(data::batches(batch_at(0), 1), {.prefetch = 0});

  io::save(path("data.safetensors"), Tree{{"x", batch_at(0).first}, {"y", batch_at(0).second}});
  expect_exact_resume(io::map(path("data.safetensors")), {.batch_size = 1, .shuffle = random::key(1)});
}

TEST_F(FitSources, MistakesAreNamed) {
  Trainer trainer = new_trainer();
  const auto failing = [](std::int64_t index) { return index < 2 ? batch_at(index) : throw std::out_of_range("disk"); };
  EXPECT_THROW(fit(trainer, data::Source(5, failing)), std::out_of_range);
  EXPECT_EQ(trainer.steps(), 2);
  EXPECT_ERROR(fit(trainer, data::Source(5, [](std::int64_t index, const Tensor&) { return batch_at(index); })),
               "`shuffle`");
  std::istringstream numbers("1 2");
  auto once = std::views::istream<int>(numbers) | std::views::transform(batch_at);
  EXPECT_ERROR(fit(trainer, once, {.shuffle = random::key(0)}), "cannot be shuffled");
  EXPECT_ERROR(fit(trainer, once, {.epochs = 2}), "no batch in epoch 2");
  numbers = std::istringstream("1 2");
  EXPECT_ERROR(fit(trainer, batch_at(0), {.epochs = 2, .validation_source = data::Source(once)}),
               "validation range gave no batch in epoch 2");
  numbers = std::istringstream("1 2");
  EXPECT_ERROR(data::Source(once).read({}, 3)(), "has only 2");
  EXPECT_ERROR(fit(trainer, data::Source(0, batch_at)), "no batches");
}

TEST_F(FitSources, AFunctionKeepsItsStateAndRandomValidationIsTheSameInEachEpoch) {
  Trainer trainer(ones({}), optim::Descent{.lr = 0},
                  [](const Tensor& w, const Tree& batch) { return mean(w * batch.at("")); });
  const data::Source counting(2, [calls = 0](std::int64_t index) mutable { return full({index}, 1.0 * ++calls); });
  const data::Source noise(2, [](std::int64_t, const Tensor& key) { return random::normal(key, {3}); });
  const History history = fit(trainer, counting, {.epochs = 2, .validation_source = noise});
  // The first batch of each epoch has no rows, and does not count.
  EXPECT_EQ(history.epochs[0]["loss"], 2);
  EXPECT_EQ(history.epochs[1]["loss"], 4);
  EXPECT_EQ(history.epochs[0]["validation_loss"], history.epochs[1]["validation_loss"]);
}

TEST_F(FitSources, PrefetchingCopiesABufferThatIsFilledAgain) {
  std::vector<float> buffer(1);
  const data::Source source(20, [&](std::int64_t index) {
    buffer[0] = static_cast<float>(index);
    return view(buffer.data(), {1});
  });
  float expected = 0;
  for (const Tree& batch : data::Prefetched(source.read())) EXPECT_EQ(batch.at("").item<float>(), expected++);
  EXPECT_EQ(expected, 20);
}

TEST_F(FitSources, AMappedFileTakesNoMemoryAndOutlivesItsReplacement) {
  const Tensor x = sample({1000, 100});
  io::save_array(path("x.npy"), x);
  const std::int64_t before = memory_stats().bytes_in_use;
  const Tensor mapped = io::map(path("x.npy")).at("");
  EXPECT_LT(memory_stats().bytes_in_use - before, 1000);
  io::save_array(path("x.npy"), mapped[0]);
  EXPECT_TRUE(is_equal(mapped, x));
  for (const std::string name : {"fortran.npy", "big_endian_int16.npy", "bool.npy", "empty.npy", "all.safetensors"})
    EXPECT_TRUE(trees_close(io::map("tests/fixtures/io/" + name), io::load("tests/fixtures/io/" + name), 0)) << name;
  EXPECT_ERROR(io::map("tests/fixtures/io/stored.npz"), "cannot be mapped");
}

TEST_F(FitSources, TheOrderOfAShuffleIsThatOfItsRandomBits) {
  for (const std::int64_t rows : {1, 2, 100, 70'000}) {
    EXPECT_TRUE(is_equal(data::batches(arange(rows), rows, {.shuffle = random::key(3)})[0],
                         argsort(random::bits(random::key(3), {rows}))));
  }
}

}  // namespace
}  // namespace weft::test
