#pragma once

// How much of the machine the process may use.

#include <sched.h>

#include <optional>
#include <string>

namespace weft::detail::cpu {

/// The whole cores that the process's control groups pay for, and at least one. Empty if they set no quota. `root` is
/// where /proc and /sys are.
std::optional<int> quota_cores(const std::string& root = "");

/// Where a pool of `threads` may run: on the main thread's cores, whichever thread asks. If the host has pinned that
/// one to fewer, also on those that the process started with.
cpu_set_t cores_for_pool(int threads);

}  // namespace weft::detail::cpu
