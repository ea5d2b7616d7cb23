#include <future>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "support/process.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Work of each kind that is large enough to be shared between threads.
Tensors heavy_work(const Tensors& in) {
  const Tensor hidden = tanh(matmul(in[0], in[1]) + in[1][0]);
  return {softmax(hidden),
          mean(hidden, 0),
          mean(square(hidden)),
          max(hidden, 1),
          transpose(hidden) * 2,
          matmul(transpose(in[0]), hidden) / 1000,
          matmul(reshape(in[0], {7, -1, 67}), in[1]),
          grad([&](const Tensor& x) { return sum(square(take(x, in[2]))); })(hidden)};
}

class Threads : public testing::Test {
 protected:
  void SetUp() override { set_num_threads(3); }
  void TearDown() override { set_num_threads(original_); }

  int original_ = num_threads();
  Tensors inputs_{sample({1001, 67}, DType::f32, 1), sample({67, 263}, DType::f32, 2, {-0.2, 0.2}),
                  sample({1500}, DType::i64, 3, indices_into(1001))};
};

TEST_F(Threads, ALimitIsScopedOnlyLowersAndBindsOnlyItsThread) {
  {
    const ThreadLimit two(2);
    const ThreadLimit many(100);
    EXPECT_EQ(num_threads(), 2);
    EXPECT_EQ(std::async(std::launch::async, num_threads).get(), 3);
  }
  EXPECT_EQ(num_threads(), 3);
}

TEST_F(Threads, ACountBelowOneIsRefused) {
  EXPECT_ERROR(set_num_threads(0), "0");
  EXPECT_ERROR(ThreadLimit(-2), "-2");
  EXPECT_EQ(num_threads(), 3);
}

TEST_F(Threads, EachCountAgreesWithOneThreadAndRepeatsExactly) {
  const Tensors expected = [&] {
    const ThreadLimit alone(1);
    return heavy_work(inputs_);
  }();
  for (const int count : {1, 2, 3}) {
    SCOPED_TRACE(count);
    const ThreadLimit limit(count);
    for (const ManyToMany& work : {ManyToMany(heavy_work), ManyToMany(jit(heavy_work))}) {
      const Tensors first = work(inputs_);
      EXPECT_TRUE(all_close(first, expected, 2e-5));
      EXPECT_TRUE(all_close(work(inputs_), first, 0));
    }
  }
}

TEST_F(Threads, APlanFollowsALimitSetAfterItWasCompiled) {
  const auto compiled = jit(heavy_work);
  set_num_threads(1);
  const Tensors alone = compiled(inputs_);
  set_num_threads(3);
  EXPECT_TRUE(all_close(compiled(inputs_), alone, 2e-5));
}

TEST_F(Threads, CallersThatFindThePoolBusyGetTheSameResults) {
  const auto compiled = jit(heavy_work);
  const Tensors expected = compiled(inputs_);
  std::array<std::future<Tensors>, 4> results;
  for (auto& result : results) result = std::async(std::launch::async, [&] { return compiled(inputs_); });
  for (auto& result : results) EXPECT_TRUE(all_close(result.get(), expected, 0));
}

TEST_F(Threads, ABadIndexMetByAWorkerReachesTheCaller) {
  const auto pick = [](const Tensor& x, const Tensor& indices) { return take(x, indices); };
  const Tensor indices = concat({zeros({1'000'000}, DType::i64), full({1}, 77)});
  EXPECT_ERROR(pick(sample({5}), indices), "77");
  EXPECT_ERROR(jit(pick)(sample({5}), indices), "77");
}

TEST_F(Threads, AChildComputesAfterAFork) {
  const auto compiled = jit(heavy_work);
  const Tensors expected = compiled(inputs_);
  EXPECT_TRUE(holds_in_child(
      [&] { return all_close(compiled(inputs_), expected, 0) && all_close(heavy_work(inputs_), expected, 2e-5); }));
  EXPECT_TRUE(all_close(compiled(inputs_), expected, 0));
}

TEST_F(Threads, HostThreadsWithALimitOfOneStartNoWorker) {
#if defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "the sanitizer takes a child's new thread for one of the parent's";
#endif
  const auto compiled = jit(heavy_work);
  const auto alone = [&] {
    const ThreadLimit limit(1);
    return compiled(inputs_);
  };
  const auto count_threads = [] { return threads_of_process().size(); };
  const Tensors expected = alone();
  const auto in_host_thread = [&] {
    const auto before = count_threads();
    const Tensors results = alone();
    const bool stayed_alone = count_threads() == before;
    compiled(inputs_);
    return stayed_alone && count_threads() > before && all_close(results, expected, 0);
  };
  // A child has no workers, whichever tests ran before.
  EXPECT_TRUE(holds_in_child([&] { return std::async(std::launch::async, in_host_thread).get(); }));
}

TEST(InstructionSets, EachThatTheProcessorHasIsOfferedBestFirst) {
  std::vector<std::string> expected;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw")) expected.emplace_back("avx512");
  if (__builtin_cpu_supports("avx2")) expected.emplace_back("avx2");
#elif defined(__aarch64__)
  expected.emplace_back("neon");
#endif
  expected.emplace_back("portable");
  EXPECT_EQ(detail::cpu::instruction_sets(), expected);
}

TEST(InstructionSets, AnOverrideChoosesEachWhileItLives) {
  const std::string usual = describe(Device::cpu());
  ASSERT_FALSE(detail::cpu::instruction_sets().empty());
  for (const std::string& name : detail::cpu::instruction_sets()) {
    const detail::cpu::InstructionSetOverride chosen(name);
    EXPECT_TRUE(mentions(describe(Device::cpu()), {name}));
  }
  EXPECT_EQ(describe(Device::cpu()), usual);
  EXPECT_ERROR(detail::cpu::InstructionSetOverride("abacus"), "abacus");
}

}  // namespace
}  // namespace weft::test
