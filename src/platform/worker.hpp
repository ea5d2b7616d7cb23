#pragma once

#include <pthread.h>
#include <sched.h>

#include <atomic>
#include <chrono>

#include "platform/parallel.hpp"

namespace weft::detail::cpu {

using PoolClock = std::chrono::steady_clock;

struct Job {
  void (*function)(const void*, Task);
  const void* context;
  int count;
  std::uint64_t float_mode;
};

/// A thread of the pool. One caller at a time offers it a task, and later either takes the task back, if it has not
/// started, or waits for it. So a worker that the system does not schedule delays the caller only if it is preempted in
/// the middle of a task.
class alignas(64) Worker {
 public:
  /// False if the system cannot create a thread.
  bool start(const cpu_set_t& cores);
  void stop();

  void offer(const Job& job, int index);
  /// False if the worker has begun the task.
  bool take_back();
  /// Spins until `deadline`, and then sleeps, which frees this core for the worker.
  void wait(PoolClock::time_point deadline);

 private:
  enum State : std::uint32_t {
    kIdle,
    kAsleep,
    kOffered,
    kRunning,
    kAwaited,
    kStopped
  };  // NOLINT(performance-enum-size)

  void serve();
  /// Returns kRunning or kStopped.
  State next_state();
  void set_state(State next, State sleeper);
  void sleep_while(State state);

  std::atomic<State> state_ = kIdle;
  Job job_{};
  int index_ = 0;
  pthread_t thread_{};
};

}  // namespace weft::detail::cpu
