#include <thread>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor needs_a_workspace(const Tensor& x) { return sum(transpose(matmul(x, transpose(x))) * sum(x), 0); }

TEST(Memory, CountsEachTensorOnceAndNoBorrowedMemory) {
  const std::vector<float> host(100'000);
  const MemoryStats before = memory_stats();
  {
    const Tensor large = tensor(host);
    const Tensors others{tensor<double>({1, 2, 3}), reshape(large, {100, -1}), view(host.data(), {host.size()})};
    EXPECT_EQ(memory_stats().bytes_in_use, before.bytes_in_use + 400'024);
    EXPECT_EQ(memory_stats().allocations, before.allocations + 2);
  }
  EXPECT_EQ(memory_stats().bytes_in_use, before.bytes_in_use);
}

TEST(Memory, ThePeakRemembersEvenASmallTensorUntilItIsReset) {
  reset_peak_memory();
  const MemoryStats before = memory_stats();
  EXPECT_EQ(before.peak_bytes, before.bytes_in_use + before.bytes_cached);
  tensor(std::vector<float>(100));
  EXPECT_EQ(memory_stats().peak_bytes, before.peak_bytes + 400);
  reset_peak_memory();
  EXPECT_EQ(memory_stats(),
            (MemoryStats{before.bytes_in_use, before.bytes_cached, before.peak_bytes, before.allocations + 1}));
}

TEST(Memory, AThreadThatEndsLeavesOnlyWhatItReturned) {
  const Tensor x = sample({300, 8});
  const MemoryStats before = memory_stats();
  Tensor result;
  std::thread([&] {
    // Made before Weft's own thread-local objects, so destroyed after them.
    thread_local Tensor late;
    late = x + 1;
    result = jit(needs_a_workspace)(late);
    EXPECT_GT(memory_stats().bytes_cached, before.bytes_cached);
  }).join();
  EXPECT_EQ(memory_stats().bytes_in_use, before.bytes_in_use + 1200);
  EXPECT_EQ(memory_stats().bytes_cached, before.bytes_cached);
  result = x;
  EXPECT_EQ(memory_stats().bytes_in_use, before.bytes_in_use);
}

TEST(Memory, TrimmingFreesTheWorkspaceAndTheCompiledOps) {
  const Tensor x = sample({300, 8});
  const Tensor expected = needs_a_workspace(x);
  trim_memory();
  const MemoryStats before = memory_stats();
  EXPECT_TRUE(is_equal(needs_a_workspace(x), expected));
  EXPECT_GT(memory_stats().bytes_cached, before.bytes_cached);
  trim_memory();
  EXPECT_EQ(memory_stats().bytes_cached, before.bytes_cached);
  EXPECT_EQ(memory_stats().bytes_in_use, before.bytes_in_use);
  EXPECT_GT(count_retained_allocations([&] { needs_a_workspace(x); }), 0);
  trim_memory();
  EXPECT_EQ(count_retained_allocations([&] {
              needs_a_workspace(x);
              trim_memory();
            }),
            0);
}

TEST(Memory, AHostFunctionMayTrimAndClearInTheMiddleOfAPlan) {
  std::function<void()> clear;
  const auto tidy = host_op(
      "tidy", [](std::span<const Spec> in) { return std::vector<Spec>{in[0]}; },
      [&](std::span<const Tensor> in, std::span<Output> out) {
        trim_memory();
        clear();
        in[0].copy_to(out[0].span<float>());
      });
  const auto f = jit([&](const Tensor& x) { return tidy({x * 2})[0] + 1; });
  clear = [&] { f.clear_cache(); };
  EXPECT_TRUE(holds(f(tensor<float>({1, 2})), {3, 5}));
}

TEST(Memory, ClearingACacheFreesWhatItCapturedAndTracesAgain) {
  const auto f = jit([](const Tensor& x) { return x + sample({1000}); });
  const Tensor expected = f(ones({1000}));
  const std::int64_t before = memory_stats().bytes_in_use;
  f.clear_cache();
  EXPECT_EQ(f.stats().cached, 0);
  EXPECT_EQ(memory_stats().bytes_in_use, before - 4000);
  EXPECT_TRUE(is_equal(f(ones({1000})), expected));
  EXPECT_EQ(f.stats().traces, 2);

  const nn::Dense model(2, 1);
  Trainer trainer(model, nn::setup(random::key(0), model).params, {}, optim::Adam{}, nn::mse);
  trainer.step(ones({4, 2}), ones({4, 1}));
  trainer.clear_cache();
  EXPECT_EQ(trainer.stats().cached, 0);
  trainer.step(ones({4, 2}), ones({4, 1}));
  EXPECT_EQ(trainer.stats().traces, 2);
}

}  // namespace
}  // namespace weft::test
