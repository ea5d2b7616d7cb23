#pragma once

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
  static Recorder* current();

  /// Where the runs of the function with this table add their times.
  std::span<KernelTime> times_for(const KernelTable& table);
  std::vector<KernelProfile> totals() const;

 private:
  Recorder* outer_;
  std::vector<std::pair<KernelTable, std::vector<KernelTime>>> functions_;
};

}  // namespace weft::detail
