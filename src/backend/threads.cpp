#include "weft/backend/threads.hpp"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>

#include "core/fail.hpp"
#include "platform/parallel.hpp"

namespace weft {

namespace {

using detail::cpu::kMaxThreads;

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
  return detail::cpu::usable_core_count();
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

}  // namespace weft
