#pragma once

#include "backend/recorder.hpp"

namespace weft::detail {

/// What is kept of a Plan once a back end has prepared it, so that its runs can be explained, counted and profiled.
struct PlanSummary {
  PlanSummary(const Plan& plan, const Target& target, Effort effort);

  /// Where a run on this thread adds the times of its kernels. Null outside `profile`.
  KernelTime* times() const {
    Recorder* recorder = table != nullptr ? Recorder::current() : nullptr;
    return recorder != nullptr ? recorder->times_for(table).data() : nullptr;
  }

  std::vector<Check> checks;
  KernelTable table;  // null for a single op
  std::size_t kernel_count;
  std::size_t arena_bytes;
};

/// As a profile names it.
std::string describe(const Kernel& kernel);

}  // namespace weft::detail
