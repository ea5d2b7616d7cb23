// Weft inside a host that ends, forks, unloads plug-ins, pins its threads and has quotas.

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <future>

#include "io/support.hpp"
#include "platform/cores.hpp"
#include "platform/parallel.hpp"
#include "support/checks.hpp"
#include "support/process.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Eager ops, the pool, a jitted function, an optimiser, a Trainer and a solver.
bool everything_works() {
  const Tensor x = ones({256, 256});
  const nn::Dense model(1, 1);
  const Tree params{{"weight", ones({1, 1})}, {"bias", zeros({1})}};
  Trainer trainer(model, params, {}, optim::Descent{}, nn::mse);
  const auto decay = [](const Tensor& /*t*/, const Tensor& y) { return -y; };
  return holds(max(matmul(x, x)), {256}) && holds(jit(grad(square))(scalar(3.F)), {6}) &&
         holds(optim::update(optim::setup(optim::Descent{.lr = 0.5}, x[0]), x[0], x[0]).second[0], {0.5}) &&
         holds(trainer.step(ones({1, 1}), zeros({1, 1})), {1}) &&
         holds(ode::solve(decay, scalar(1.0), tensor({0.0, 1.0}))[1], {std::exp(-1.0)}, 1e-3);
}

/// Ends the process with a failure unless Weft works, and leaves alone the memory that was freed just before.
void check_at_the_end() {
  std::vector<std::string> litter;
  for (std::size_t size = 16; size < 600; ++size) litter.emplace_back(size, 'x');
  const auto is_intact = [](const std::string& text) { return text.find_first_not_of('x') == std::string::npos; };
  if (!everything_works() || !std::ranges::all_of(litter, is_intact)) _exit(1);
}

struct ChecksWhenDestroyed {
  ~ChecksWhenDestroyed() { check_at_the_end(); }
};

class Guest : public testing::Test {
 protected:
  void SetUp() override {
#if defined(__SANITIZE_THREAD__)
    GTEST_SKIP() << "the sanitizer takes a child's new thread for one of the parent's";
#endif
  }
};

TEST_F(Guest, WorksInAStaticDestructorAndAnExitHandler) {
  EXPECT_TRUE(holds_in_child([] {
    static const ChecksWhenDestroyed kLast;
    std::atexit(check_at_the_end);
    return everything_works();
  }));
}

TEST_F(Guest, WorksInAThreadLocalDestructor) {
  EXPECT_TRUE(holds_in_child([] {
    return std::async(std::launch::async,
                      [] {
                        thread_local const ChecksWhenDestroyed kLast;
                        return everything_works();
                      })
        .get();
  }));
}

TEST_F(Guest, KeepsNothingOfAPlugInThatIsUnloaded) {
  EXPECT_TRUE(holds_in_child([] {
    for (int round = 0; round < 2; ++round) {
      void* library = dlopen(WEFT_TEST_PLUG_IN, RTLD_NOW | RTLD_LOCAL);
      if (library == nullptr || reinterpret_cast<double (*)()>(dlsym(library, "train_in_plug_in"))() != 0.5)
        return false;
      dlclose(library);
      const Tensor w = ones({7});
      if (!holds(optim::update(optim::setup(optim::Adam{.lr = 0.5}, w), w, w).second[0], {0.5}, 1e-6)) return false;
    }
    return everything_works();
  }));
}

TEST_F(Guest, ForksBesideCallsThatTraceCompileAndPublish) {
  const auto shared = jit([](const Tensor& x) { return sum(matmul(x, transpose(x))); });
  const Executable executable =
      compile([](const Tensor& w, const Tensor& x) { return w * x; }, ones({2}), placeholder({2}));
  const auto work = [&](std::int64_t size) {
    const Tensor x = ones({size, 300});
    executable.publish(ones({2}));
    optim::update(optim::setup(optim::Adam{}, x), x, x);
    return Executable(executable).inputs().size() == 1 && holds(shared(x), {300.0 * size * size}, 1e-5);
  };
  std::atomic<std::int64_t> size = 1;
  std::atomic<bool> is_over = false;
  const std::future<void> other = std::async(std::launch::async, [&] {
    while (!is_over) work(size = size % 100 + 1);
  });
  for (int child = 0; child < 20; ++child) EXPECT_TRUE(holds_in_child([&] { return work(size); }));
  is_over = true;
}

/// Whether each of `count` tasks runs once.
bool pool_runs_each_task(int count) {
  std::vector<int> runs(count);
  detail::cpu::parallel(count, [&](detail::cpu::Task task) { ++runs[task.index]; });
  return std::ranges::count(runs, 1) == count;
}

TEST_F(Guest, StartsWorkersOnAllCoresFromAPinnedThread) {
  EXPECT_TRUE(holds_in_child([] {
    const auto from_one_core = [] {
      cpu_set_t one{};
      CPU_SET(sched_getcpu(), &one);
      sched_setaffinity(0, sizeof(one), &one);
      return pool_runs_each_task(2) ? gettid() : 0;
    };
    const pid_t pinned = std::async(std::launch::async, from_one_core).get();
    cpu_set_t all;
    sched_getaffinity(0, sizeof(all), &all);
    std::vector<pid_t> threads = threads_of_process();
    std::erase(threads, pinned);
    return pinned != 0 && threads.size() == 2 && std::ranges::all_of(threads, [&](pid_t thread) {
             cpu_set_t own;
             return sched_getaffinity(thread, sizeof(own), &own) == 0 && CPU_EQUAL(&own, &all);
           });
  }));
}

TEST_F(Guest, WorksAloneIfNoThreadCanBeMade) {
  EXPECT_TRUE(holds_in_child([] {
    pthread_attr_t impossible;
    pthread_attr_init(&impossible);
    pthread_attr_setstacksize(&impossible, std::size_t{1} << 60);
    pthread_setattr_default_np(&impossible);
    return pool_runs_each_task(4) && pool_runs_each_task(4) && threads_of_process().size() == 1;
  }));
}

TEST(Pool, RunsEachTaskOnceHoweverManyThereAre) {
  for (int round = 0; round < 3000; ++round) ASSERT_TRUE(pool_runs_each_task(round % 7 + 1));
}

class Quota : public file_tests::FolderTest {
 protected:
  std::optional<int> cores_with(const std::map<std::string, std::string>& files) {
    std::filesystem::remove_all(path("root"));
    for (const auto& [name, text] : files) {
      std::filesystem::create_directories(std::filesystem::path(path("root/" + name)).parent_path());
      write("root/" + name, text);
    }
    return detail::cpu::quota_cores(path("root"));
  }
};

TEST_F(Quota, IsTheLeastOfTheGroupsAbove) {
  const std::pair member{"proc/self/cgroup", "0::/pods/job\n"};
  EXPECT_EQ(cores_with({member, {"sys/fs/cgroup/pods/job/cpu.max", "max 100000\n"}}), std::nullopt);
  EXPECT_EQ(cores_with({member,
                        {"sys/fs/cgroup/pods/job/cpu.max", "800000 100000\n"},
                        {"sys/fs/cgroup/pods/cpu.max", "350000 100000\n"}}),
            3);
  EXPECT_EQ(cores_with({member, {"sys/fs/cgroup/cpu.max", "20000 100000\n"}}), 1);
  EXPECT_EQ(cores_with({}), std::nullopt);
}

TEST_F(Quota, IsReadFromVersionOne) {
  const auto with_quota = [&](const std::string& quota) {
    return cores_with({{"proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/1f\n"},
                       {"sys/fs/cgroup/cpu/cpu.cfs_quota_us", quota},
                       {"sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n"}});
  };
  EXPECT_EQ(with_quota("100000\n"), 2);
  EXPECT_EQ(with_quota("-1\n"), std::nullopt);
}

}  // namespace
}  // namespace weft::test
