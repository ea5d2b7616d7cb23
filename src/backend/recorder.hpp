#pragma once

#include <atomic>

#include "backend/backend.hpp"
#include "weft/backend/profile.hpp"

namespace weft::detail {

/// A row per kernel, for one call of it. A loop's kernels follow it.
using KernelTable = std::shared_ptr<const std::vector<KernelProfile>>;

/// Collects the times of this thread's kernels while it lives.
class Recorder {
 public:
  Recorder();
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  ~Recorder();

  /// Null outside `profile`.
  static Recorder* current() { return living_.load(std::memory_order_relaxed) > 0 ? on_this_thread() : nullptr; }

  /// Where the runs of the function with this table add their times.
  std::span<KernelTime> times_for(const KernelTable& table);
  std::vector<KernelProfile> totals() const;

 private:
  static Recorder* on_this_thread();

  /// On all threads. A thread's first use of thread-local storage may allocate, which a real-time call must not.
  static inline std::atomic<int> living_ = 0;

  Recorder* outer_;
  std::vector<std::pair<KernelTable, std::vector<KernelTime>>> functions_;
};

}  // namespace weft::detail
