#include "support/checks.hpp"
#include "weft/distributed.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// With WEFT_CUDA_UNTRIED=on, a single rank goes through NCCL. Of two ranks, the second stays on the CPU.
TEST(Devices, SumAndTrainAsTheCpuDoes) {
  const distributed::World world;
  const Device gpu = world.size() == 1 ? Device::cuda() : Device::opencl();
  if (world.size() > 2 || !is_available(gpu)) GTEST_SKIP();
  const Device device = world.rank() == 0 ? gpu : Device::cpu();

  const Tree own{{"a", sample({5}, DType::f32, world.rank())}, {"b", sample({2, 3}, DType::f32, 7 + world.rank())}};
  const Tree mean_there = world.mean(to_device(own, device));
  EXPECT_EQ(get_device(mean_there), device);
  EXPECT_TRUE(trees_close(mean_there, world.mean(own), 1e-6));

  const auto trained_on = [&](Device place) {
    const auto loss = [](const Tensor& w, const Tree& batch) { return mean(square(w - batch.at(""))); };
    Trainer trainer(sample({3}).to(place), optim::Chain{distributed::Average{world}, optim::Descent{.lr = 0.5}}, loss);
    for (int step = 0; step < 2; ++step) trainer.step(Tree(sample({2 + world.rank(), 3}, DType::f32, step).to(place)));
    return trainer.params();
  };
  const Tree there = trained_on(device);
  EXPECT_TRUE(trees_close(there, trained_on(Device::cpu()), 1e-6));
}

}  // namespace
}  // namespace weft::test
