#include <sstream>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(Profile, CountsTheCallsOperationsAndBytesOfEachKernel) {
  const auto f = jit([](const Tensor& a, const Tensor& b) { return tanh(matmul(a, b)); });
  const Tensor a = sample({32, 16});
  const Tensor b = sample({16, 64});
  const Profile report = profile([&] {
    for (int call = 0; call < 3; ++call) f(a, b);
  });
  ASSERT_EQ(report.kernels.size(), 1);
  const KernelProfile& kernel = report.kernels[0];
  EXPECT_EQ(kernel.name, "product [32, 64] depth 16: tanh");
  EXPECT_EQ(kernel.calls, 3);
  EXPECT_EQ(kernel.flops, 3 * 32 * 64 * (2 * 16 + 1));
  EXPECT_EQ(kernel.bytes, 3 * 4 * (32 * 16 + 16 * 64 + 32 * 64));
  EXPECT_LE(kernel.seconds, report.seconds);
  EXPECT_TRUE(mentions((std::ostringstream() << report).str(), {"GFLOP/s", kernel.name, "outside the kernels"}));
}

TEST(Profile, SeesAnExecutableAsItSeesJit) {
  const auto f = [](const Tensor& w, const Tensor& x) { return tanh(matmul(x, w)); };
  const Tensor w = sample({4, 8});
  const Tensor x = sample({1, 4});
  Executable executable = compile(f, w, x);
  const auto jitted = jit(f);
  std::vector<float> y(8);
  const Profile report = profile([&] {
    jitted(w, x);
    EXPECT_TRUE(executable.run({x.to_vector<float>()}, {y}).ok());
  });
  ASSERT_EQ(report.kernels.size(), 2);
  EXPECT_EQ(report.kernels[1].name, report.kernels[0].name);
  EXPECT_EQ(report.kernels[1].calls, 1);
  EXPECT_EQ(executable.stats().kernels, jitted.stats().kernels);
  EXPECT_TRUE(is_close(tensor(y), f(w, x)[0], 1e-6));
}

TEST(Profile, ListsALoopBeforeItsKernels) {
  const auto step = [](const Tensor& x) { return std::pair{sin(x), x}; };
  const auto f = jit([&](const Tensor& x) { return scan(step, x, 7).first; });
  const std::vector<KernelProfile> kernels = profile([&] { f(sample({5})); }).kernels;
  const auto loop = std::ranges::find(kernels, "loop of 7 steps", &KernelProfile::name);
  ASSERT_GE(kernels.end() - loop, 2);
  EXPECT_EQ(loop->calls, 1);
  EXPECT_EQ(loop[1].depth, 1);
  EXPECT_EQ(loop[1].calls, 7);
}

TEST(Profile, GivesAWhileLoopTheWorkOfTheStepsThatItTook) {
  const auto f = jit([](const Tensor& start) {
    return while_loop([](const Tensor& x) { return sum(x) < 100; }, [](const Tensor& x) { return x * 2; }, start);
  });
  const auto flops_from = [&](double start) {
    const std::vector<KernelProfile> kernels = profile([&] { f(dense_copy(full({4}, start))); }).kernels;
    return std::ranges::find(kernels, "loop", &KernelProfile::name)->flops;
  };
  EXPECT_GT(flops_from(20), 0);
  EXPECT_EQ(flops_from(1), 5 * flops_from(20));
}

TEST(Profile, EndsWhenItsWorkThrows) {
  const auto f = jit([](const Tensor& x) { return exp(x); });
  EXPECT_ERROR(profile([] { throw Error("stop"); }), "stop");
  f(sample({3}));
  EXPECT_TRUE(profile([] { exp(sample({3})); }).kernels.empty());
}

}  // namespace
}  // namespace weft::test
