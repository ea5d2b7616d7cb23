// What an Executable promises a thread that may not wait.

#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <thread>

#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// With all weights equal to v, and inputs of 1, every output is 20 v + v.
Tree version(float v) { return {{"weight", full({7, 20}, v)}, {"bias", full({7}, v)}}; }

Executable compile_dense() {
  const auto dense = [](const Tree& p, const Tensor& x) { return nn::linear(x, p.at("weight"), p.at("bias")); };
  return compile(dense, version(0), placeholder({1, 20}));
}

TEST(RealTime, AMillionRunsAllocateNothingAndEachSeesOneWholeVersion) {
  Executable executable = compile_dense();
  const std::jthread publisher([&](const std::stop_token& stop) {
    for (int v = 1; !stop.stop_requested(); ++v) {
      Executable(executable).publish(version(static_cast<float>(std::min(v, 100'000))));
    }
  });
  const std::vector<float> in(20, 1);
  std::array<float, 7> out{};
  int faults = 0;
  int changes = 0;
  const std::size_t allocations = count_allocations([&] {
    for (int call = 0; call < 1'000'000 || changes < 10; ++call) {
      const float before = out[0];
      const bool ran = executable.run({in}, {out}).ok();
      faults += ran && out[0] >= before && out[6] == out[0] && static_cast<int>(out[0]) % 21 == 0 ? 0 : 1;
      changes += out[0] != before ? 1 : 0;
    }
  });
  EXPECT_EQ(allocations, 0);
  EXPECT_EQ(faults, 0);
}

TEST(RealTime, ThePublisherFreesOldVersionsWhileACopyIsIdle) {
  Executable executable = compile_dense();
  const std::vector<float> in(20, 1);
  std::array<float, 7> out{};
  executable.run({in}, {out}).check();
  executable.publish(version(1));
  EXPECT_EQ(count_retained_allocations([&] { executable.publish(version(2)); }), 0);
  EXPECT_EQ(count_retained_allocations([&] { executable.run({in}, {out}).check(); }), 0);
  EXPECT_LT(count_retained_allocations([&] { executable.publish(version(3)); }), 1);
  EXPECT_EQ(out[0], 42);
}

TEST(RealTime, CopiesRunAtOnceAndOutliveTheOriginal) {
  std::vector<Executable> copies(3, compile_dense());
  copies[0].publish(version(2));
  std::vector<std::jthread> threads;
  for (Executable& copy : copies) {
    threads.emplace_back([&copy, value = static_cast<float>(threads.size())] {
      const std::vector<float> in(std::size_t{20} * 5000, value);
      std::vector<float> out(std::size_t{7} * 5000);
      copy.run_each(5000, {in}, {out}).check();
      EXPECT_EQ(std::ranges::count(out, 40 * value + 2), out.size());
    });
  }
}

TEST(RealTime, ARunTouchesNoMemoryBeyondItsBuffers) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  auto* pages = static_cast<char*>(mmap(nullptr, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (const std::size_t usable : {0, 2}) ASSERT_EQ(mprotect(pages + usable * page, page, PROT_READ | PROT_WRITE), 0);
  const std::span in(reinterpret_cast<float*>(pages + page) - 20, 20);
  const std::span out(reinterpret_cast<float*>(pages + 3 * page) - 7, 7);
  std::ranges::fill(in, 1);
  Executable executable = compile_dense();
  executable.publish(version(1));
  executable.run({in}, {out}).check();
  executable.run_each(1, {in}, {out}).check();
  EXPECT_EQ(out[6], 21);
  munmap(pages, 4 * page);
}

// The sanitizers' own runtimes make system calls.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
/// In strict mode the kernel kills a thread at any call but to read, write or exit.
[[noreturn]] void run_without_system_calls() {
  const nn::Chain model{nn::Dense(300, 600, tanh), nn::Dense(600, 300)};
  const Tree params = nn::setup(random::key(0), model).params;
  const auto large = [&](const Tree& p, const Tensor& x) { return model(x, p, {}).first; };
  Executable executable = compile(large, params, placeholder({50, 300}));
  std::vector<float> values(std::size_t{50} * 300);
  executable.publish(params);
  const bool is_strict = prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0;
  const bool ran = executable.run({values}, {values}).ok() && !executable.run({}, {}).ok();
  syscall(SYS_exit, is_strict && ran ? 0 : 1);
  __builtin_unreachable();
}

TEST(RealTime, ARunMakesNoSystemCall) {
  EXPECT_EXIT((ThreadLimit(1), run_without_system_calls()), testing::ExitedWithCode(0), "");
}
#endif

}  // namespace
}  // namespace weft::test
