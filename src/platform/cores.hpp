#pragma once

// How much of the machine the process may use.

#include <sched.h>

#include <optional>
#include <string>

namespace weft::detail::cpu {

/// The CPU quota of the process's control groups, rounded down to whole cores but at least one. Empty if they set no
/// quota. `root` is the folder that holds /proc and /sys.
std::optional<int> quota_cores(const std::string& root = "");

/// The cores for a pool of `threads`: the main thread's affinity mask, whichever thread asks. If the host has pinned
/// the main thread to fewer cores than `threads`, the mask that the process started with is added.
cpu_set_t cores_for_pool(int threads);

}  // namespace weft::detail::cpu
