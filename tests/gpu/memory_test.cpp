#include "backend/backend.hpp"
#include "gpu/device.hpp"
#include "transform/trace.hpp"

namespace weft::test {
namespace {

TEST(DeviceMemory, IsCountedCachedAndTrimmed) {
  constexpr std::int64_t kBytes = 1 << 20;
  const Tensor x = sample({kBytes / 4});
  trim_memory(gpu());
  reset_peak_memory(gpu());
  const auto [in_use, cached, peak, allocations] = memory_stats(gpu());
  EXPECT_EQ(cached, 0);
  for (int repeat = 0; repeat < 2; ++repeat) {
    const Tensor there = x.to(gpu());
    EXPECT_EQ(memory_stats(gpu()), (MemoryStats{in_use + kBytes, 0, peak + kBytes, allocations + 1}));
  }
  EXPECT_EQ(memory_stats(gpu()), (MemoryStats{in_use, kBytes, peak + kBytes, allocations + 1}));

  const auto centre = jit([](const Tensor& y) { return y - mean(y); });
  for (int repeat = 0; repeat < 2; ++repeat) {
    EXPECT_TRUE(is_close(centre(x.to(gpu())), x - mean(x)));
    EXPECT_EQ(memory_stats(gpu()).bytes_in_use, in_use);
    trim_memory(gpu());
    EXPECT_EQ(memory_stats(gpu()).bytes_cached, 0);
  }
}

TEST(DeviceMemory, TakesAViewAsItWasAndCopiesBack) {
  std::vector<float> host{1, 2, 3, 4, 5, 6};
  const Tensor there = view(host.data(), {2, 3}).to(gpu());
  std::ranges::fill(host, 0);
  transpose(there).copy_to(std::span(host));
  EXPECT_EQ(host, (std::vector<float>{1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(holds(there, {1, 2, 3, 4, 5, 6}));
}

TEST(Attention, TakesMemoryThatGrowsWithTheLengthAlone) {
  const auto bytes_for = [](std::int64_t length) {
    const auto loss = [](const Tensor& x) { return sum(square(nn::scaled_dot_product_attention(x, x, x))); };
    const auto slope = [&](const Tensors& in) { return Tensors{grad(loss)(in[0])}; };
    const std::vector<Spec> specs{{{2, length, 32}, DType::f32, gpu()}};
    return detail::compile(detail::trace(slope, specs).program, {},
                           detail::backend_for(gpu()).target(detail::Effort::replayed))
        .arena_bytes;
  };
  EXPECT_LT(bytes_for(1 << 17), 2 * bytes_for(1 << 15));
}

}  // namespace
}  // namespace weft::test
