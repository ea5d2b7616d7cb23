#include "platform/parallel.hpp"

#include <algorithm>
#include <array>
#include <memory>

#include "platform/cores.hpp"
#include "platform/float_mode.hpp"
#include "platform/worker.hpp"

namespace weft::detail::cpu {

namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

/// Task i always goes to worker i - 1, whose cache may still hold its part of the data.
///
/// On a busy machine a worker may lose its core in the middle of a task, and the caller then waits for a whole time
/// slice. So the pool keeps a balance of the time that its workers have saved. When that runs out, the caller works
/// alone for many times as long as it has lost.
class ThreadPool {
 public:
  void run(const Job& job) {
    const PoolClock::time_point start = PoolClock::now();
    const int helpers = start < alone_until_ ? 0 : grow_to(job.count - 1, start);
    for (int worker = 0; worker < helpers; ++worker) workers_[worker]->offer(job, worker + 1);
    job.function(job.context, {0, job.count});
    const PoolClock::time_point own_end = PoolClock::now();
    for (int index = job.count - 1; index > 0; --index) {
      if (index > helpers || workers_[index - 1]->take_back()) job.function(job.context, {index, job.count});
    }
    if (helpers == 0) return;

    constexpr microseconds kLeastPatience(200);
    const PoolClock::duration one_task = own_end - start;
    for (int worker = 0; worker < helpers; ++worker) workers_[worker]->wait(own_end + one_task + kLeastPatience);
    const PoolClock::time_point end = PoolClock::now();
    account(job.count * one_task - (end - start), end);
  }

  void stop() {
    for (; size_ > 0; --size_) std::unique_ptr<Worker>(workers_[size_ - 1])->stop();
  }

  /// For a child of `fork`, which has none of the threads.
  void forget_workers() { size_ = 0; }

 private:
  /// Starts workers until there are `count`, and returns how many of those are available.
  int grow_to(int count, PoolClock::time_point now) {
    constexpr milliseconds kUntilNextTry(100);
    while (size_ < count && now >= next_try_) {
      std::unique_ptr<Worker> worker(new (std::nothrow) Worker());
      if (worker != nullptr && worker->start(cores_for_pool(count + 1))) {
        workers_[size_++] = worker.release();
      } else {
        next_try_ = now + kUntilNextTry;
      }
    }
    return std::min(size_, count);
  }

  void account(PoolClock::duration saved, PoolClock::time_point now) {
    constexpr milliseconds kLargestBalance(10);
    constexpr milliseconds kOverdraft(1);
    constexpr milliseconds kLongestAlone(500);
    constexpr int kPenalty = 16;
    balance_ = std::min<PoolClock::duration>(balance_ + saved, kLargestBalance);
    if (balance_ > -kOverdraft) return;
    alone_until_ = now + std::min<PoolClock::duration>(-balance_ * kPenalty, kLongestAlone);
    balance_ = {};
  }

  std::array<Worker*, kMaxThreads> workers_{};
  int size_ = 0;
  PoolClock::time_point next_try_{};
  PoolClock::duration balance_{};
  PoolClock::time_point alone_until_{};
};

constinit std::atomic<bool> pool_is_busy = false;
constinit ThreadPool pool;  // only the thread that set `pool_is_busy` may use it

/// Stops the workers when the library is unloaded. The pool then stays marked as busy, so later callers run their tasks
/// themselves.
const struct PoolLifetime {
  PoolLifetime() {
    pthread_atfork(nullptr, nullptr, [] {
      pool.forget_workers();
      pool_is_busy = false;
    });
  }
  PoolLifetime(const PoolLifetime&) = delete;
  PoolLifetime& operator=(const PoolLifetime&) = delete;
  ~PoolLifetime() {
    if (!pool_is_busy.exchange(true)) pool.stop();
  }
} kPoolLifetime;

}  // namespace

int task_count(std::int64_t work, int threads) {
  constexpr std::int64_t kWorkPerTask = 1 << 18;  // about 10 microseconds
  return static_cast<int>(std::clamp<std::int64_t>(work / kWorkPerTask, 1, threads));
}

void run_tasks(int count, void (*function)(const void*, Task), const void* context) {
  if (count < 1 || pool_is_busy.exchange(true, std::memory_order_acquire)) {
    for (int index = 0; index < count; ++index) function(context, {index, count});
    return;
  }
  pool.run({function, context, count, FloatMode::current()});
  pool_is_busy.store(false, std::memory_order_release);
}

}  // namespace weft::detail::cpu
