// CTest also runs these on a device whose compiler has no float64.

#include <filesystem>

#include "backend/backend.hpp"
#include "gpu/device.hpp"
#include "support/process.hpp"

namespace weft::test {
namespace {

TEST(Training, NeedsNoFloat64) {
  const bool has_float64 = std::getenv("WEFT_TEST_WITHOUT_FLOAT64") == nullptr;
  ASSERT_EQ(detail::backend_for(gpu()).has_float64(), has_float64);
  const nn::Chain model{nn::Dense(3, 4, tanh), nn::Dropout(0.1), nn::Dense(4, 2)};
  const nn::Variables start = nn::setup(random::key(0), model);
  const std::pair data{sample({16, 3}), sample({16}, DType::i64, 1, {0, 2})};
  const optim::WarmUp rate{.steps = 2, .then = optim::CosineDecay{.start = 0.1, .steps = 10}};
  const optim::Chain rule{optim::ClipNorm{.max_norm = 0.5}, optim::AccumGrad{.n = 2}, optim::AdamW{.lr = rate}};
  const std::string file = testing::TempDir() + "weft-training-" + std::to_string(getpid());

  const auto train = [&](Device device, std::int64_t epochs, const std::string& checkpoint) {
    Trainer trainer(model, to_device(start.params, device), start.state, rule, nn::cross_entropy);
    const auto placed = to_device(data, device);
    const auto adjust = [&](const Epoch&) { trainer.adjust({{"weight_decay", 0.1}}); };
    const History history =
        fit(trainer, placed,
            {.epochs = epochs, .batch_size = 4, .validation = placed, .on_epoch = adjust, .checkpoint = checkpoint});
    return Tree{{"params", trainer.params()}, {"loss", scalar(history.epochs.back()["validation_loss"])}};
  };
  // The run moves from the CPU to the device, and back.
  train(Device::cpu(), 1, file);
  train(gpu(), 2, file);
  EXPECT_TRUE(trees_close(train(Device::cpu(), 3, file), train(Device::cpu(), 3, ""), 1e-4));
  std::filesystem::remove(file);
  EXPECT_TRUE(trees_close(train(gpu(), 2, ""), train(Device::cpu(), 2, ""), 1e-4));
}

TEST(Training, TakesAnOptimisersStateThatWasMovedToTheDevice) {
  const Tensor w = sample({5});
  const optim::State state = optim::setup(optim::Adam{.lr = 0.1}, w);
  const Tensor placed = w.to(gpu());
  EXPECT_TRUE(
      is_close(optim::update(to_device(state, gpu()), placed, placed).second, optim::update(state, w, w).second));
}

TEST(AChildOfFork, IsRefusedTheGpuOfItsParent) {
  Tensor x = sample({4}).to(gpu());
  EXPECT_TRUE(holds_in_child([&] {
    const bool is_refused = fails_with([&] { x = x * 2; }, {"fork"}) && holds(ones({1}) * 2, {2});
    _exit(is_refused ? 0 : 1);
    return false;
  }));
}

}  // namespace
}  // namespace weft::test
