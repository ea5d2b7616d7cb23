#include "backend/cpu/parallel.hpp"

#include <pthread.h>
#include <pthreadpool.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <limits>

#include "backend/cpu/float_mode.hpp"
#include "core/fail.hpp"
#include "weft/backend/threads.hpp"

#if defined(__SANITIZE_THREAD__)
#include <sanitizer/tsan_interface.h>
#endif

namespace weft {

namespace {

constexpr int kMaxThreads = 1024;

int checked_thread_count(std::string_view caller, int count) {
  if (count < 1 || count > kMaxThreads) {
    detail::fail("{}: the number of threads must be from 1 to {}, but is {}.", caller, kMaxThreads, count);
  }
  return count;
}

int default_thread_count() {
  if (const char* setting = std::getenv("WEFT_NUM_THREADS"); setting != nullptr && *setting != '\0') {
    const std::string_view text = setting;
    int count = 0;
    if (std::from_chars(text.begin(), text.end(), count).ptr != text.end()) {
      detail::fail("WEFT_NUM_THREADS must be a number, but is \"{}\".", text);
    }
    return checked_thread_count("WEFT_NUM_THREADS", count);
  }
  // The first caller may be a thread that the host has pinned to one core.
  cpu_set_t cores;
  return sched_getaffinity(getpid(), sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::atomic<int> process_limit = 0;  // 0 until it is first needed
thread_local int thread_limit = kMaxThreads;

}  // namespace

int num_threads() {
  int count = process_limit.load(std::memory_order_relaxed);
  if (count == 0) process_limit = count = default_thread_count();
  return std::min(count, thread_limit);
}

void set_num_threads(int count) { process_limit = checked_thread_count("set_num_threads", count); }

ThreadLimit::ThreadLimit(int count) : previous_(thread_limit) {
  thread_limit = std::min(previous_, checked_thread_count("ThreadLimit", count));
}

ThreadLimit::~ThreadLimit() { thread_limit = previous_; }

namespace detail::cpu {

namespace {

std::atomic<bool> pool_is_busy = false;
pthreadpool_t pool = nullptr;  // belongs to whoever set `pool_is_busy`

// The thread sanitizer cannot see inside pthreadpool, so it is told of the two orderings that the pool gives: a job
// starts after it is posted, and its tasks end before the call returns. Races among tasks are still found.
#if defined(__SANITIZE_THREAD__)
void happens_before(void* event) { __tsan_release(event); }
void happens_after(void* event) { __tsan_acquire(event); }
#else
void happens_before(void* /*event*/) {}
void happens_after(void* /*event*/) {}
#endif

struct Job {
  void (*function)(const void*, Task);
  const void* context;
  int count;
  std::uint64_t mode;

  void* start() { return &function; }
  void* end() { return &context; }
};

void run_task(void* context, std::size_t index) {
  Job& job = *static_cast<Job*>(context);
  happens_after(job.start());
  const FloatMode mode(job.mode);
  job.function(job.context, {static_cast<int>(index), job.count});
  happens_before(job.end());
}

/// The pool has as many threads as the caller's limit, since pthreadpool wakes all of them for any job.
pthreadpool_t pool_for_caller() {
  // A child of fork has none of the workers, so it forgets the pool and starts its own.
  [[maybe_unused]] static const int kRegistered = pthread_atfork(nullptr, nullptr, [] {
    pool = nullptr;
    pool_is_busy = false;
  });
  const auto threads = static_cast<std::size_t>(num_threads());
  if (pthreadpool_get_threads_count(pool) != threads) {
    pthreadpool_destroy(pool);
    pool = pthreadpool_create(threads);
  }
  return pool;
}

}  // namespace

int task_count(std::int64_t work, int threads) {
  constexpr std::int64_t kWorkPerTask = 1 << 18;  // about 10 microseconds
  return static_cast<int>(std::clamp<std::int64_t>(work / kWorkPerTask, 1, threads));
}

void run_tasks(int count, void (*function)(const void*, Task), const void* context) {
  Job job{function, context, count, FloatMode::current()};
  const bool has_pool = !pool_is_busy.exchange(true, std::memory_order_acquire);
  pthreadpool_t workers = has_pool ? pool_for_caller() : nullptr;
  happens_before(job.start());
  pthreadpool_parallelize_1d(workers, run_task, &job, count, 0);
  happens_after(job.end());
  if (has_pool) pool_is_busy.store(false, std::memory_order_release);
}

}  // namespace detail::cpu

}  // namespace weft
