#include "platform/worker.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>

#include "platform/float_mode.hpp"

namespace weft::detail::cpu {

namespace {

/// A worker spins this long for the next task, because waking it from sleep costs as much as a small kernel.
constexpr auto kIdleSpin = std::chrono::milliseconds(1);
/// After spinning this long, a worker also yields its core to any thread that wants it.
constexpr auto kSpinWithoutYield = std::chrono::microseconds(5);

/// Spins for about a microsecond, or until `is_over()`, which it returns.
bool spin_briefly(const auto& is_over) {
  for (int round = 0; round < 32; ++round) {
    if (is_over()) return true;
#if defined(__x86_64__)
    _mm_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return false;
}

}  // namespace

bool Worker::start(const cpu_set_t& cores) {
  // Workers block signals, so that the host's own threads receive them. Faults and the profiler's signal stay enabled.
  sigset_t blocked;
  sigset_t before;
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) sigdelset(&blocked, fault);
  pthread_sigmask(SIG_SETMASK, &blocked, &before);
  const auto run = [](void* self) -> void* {
    static_cast<Worker*>(self)->serve();
    return nullptr;
  };
  const bool has_started = pthread_create(&thread_, nullptr, run, this) == 0;
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (has_started) pthread_setaffinity_np(thread_, sizeof(cores), &cores);
  return has_started;
}

void Worker::stop() {
  set_state(kStopped, kAsleep);
  pthread_join(thread_, nullptr);
}

void Worker::offer(const Job& job, int index) {
  job_ = job;
  index_ = index;
  set_state(kOffered, kAsleep);
}

bool Worker::take_back() {
  State expected = kOffered;
  return state_.load(std::memory_order_relaxed) == kOffered && state_.compare_exchange_strong(expected, kIdle);
}

void Worker::wait(PoolClock::time_point deadline) {
  while (!spin_briefly([&] { return state_.load(std::memory_order_acquire) != kRunning; })) {
    State expected = kRunning;
    if (PoolClock::now() > deadline && state_.compare_exchange_strong(expected, kAwaited)) sleep_while(kAwaited);
  }
}

void Worker::serve() {
  while (next_state() == kRunning) {
    const FloatMode mode(job_.float_mode);
    job_.function(job_.context, {index_, job_.count});
    set_state(kIdle, kAwaited);
  }
}

Worker::State Worker::next_state() {
  for (PoolClock::time_point since = PoolClock::now();;) {
    if (spin_briefly([&] { return state_.load(std::memory_order_relaxed) != kIdle; })) {
      State found = kOffered;
      if (state_.compare_exchange_strong(found, kRunning)) return kRunning;
      if (found == kStopped) return kStopped;
    }
    const PoolClock::duration idle = PoolClock::now() - since;
    if (State expected = kIdle; idle > kIdleSpin && state_.compare_exchange_strong(expected, kAsleep)) {
      sleep_while(kAsleep);
      since = PoolClock::now();
    } else if (idle > kSpinWithoutYield) {
      sched_yield();
    }
  }
}

/// Sets the state. If it was `sleeper`, the other thread (the worker or its caller) is asleep, and this wakes it.
void Worker::set_state(State next, State sleeper) {
  if (state_.exchange(next) == sleeper) syscall(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1);
}

void Worker::sleep_while(State state) {
  while (state_ == state) syscall(SYS_futex, &state_, FUTEX_WAIT_PRIVATE, state, nullptr);
}

}  // namespace weft::detail::cpu
