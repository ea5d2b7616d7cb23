#pragma once

#include <cstdint>

namespace weft::detail::cpu {

inline constexpr int kMaxThreads = 1024;

/// The cores that the process may run on, within its quota.
int usable_core_count();

/// How many tasks to split `work` into, where one unit of work is one float in a vectorised loop. Work that is too
/// small to gain from threads stays one task.
int task_count(std::int64_t work, int threads);

/// Task `index` of `count`.
struct Task {
  int index;
  int count;

  /// This task's share of `total` items is [begin, end).
  std::int64_t begin(std::int64_t total) const { return total * index / count; }
  std::int64_t end(std::int64_t total) const { return total * (index + 1) / count; }
};

void run_tasks(int count, void (*function)(const void* context, Task task), const void* context);

/// Runs `body(Task)` for each task, in the caller's floating-point mode. The caller runs any task for which no worker
/// is free, so the results do not depend on which workers were available. `body` must not throw.
template <class Body>
void parallel(int count, const Body& body) {
  if (count == 1) return body(Task{0, 1});
  run_tasks(count, [](const void* context, Task task) { (*static_cast<const Body*>(context))(task); }, &body);
}

}  // namespace weft::detail::cpu
