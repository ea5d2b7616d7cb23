#include "platform/cores.hpp"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "platform/parallel.hpp"

namespace weft::detail::cpu {

namespace {

/// Empty if the system has more cores than a set holds.
cpu_set_t cores_of_main_thread() {
  cpu_set_t cores{};
  sched_getaffinity(getpid(), sizeof(cores), &cores);
  return cores;
}

const cpu_set_t kCoresAtStart = cores_of_main_thread();

/// The quota of one control group, in cores. Empty if it sets none.
std::optional<std::int64_t> quota_of_group(const std::filesystem::path& group) {
  const auto open = [&](const char* name) {
    std::ifstream file(group / name);
    file.imbue(std::locale::classic());
    return file;
  };
  std::int64_t quota = 0;
  std::int64_t period = 0;
  // Without a quota, version 2 says "max", and version 1 says -1.
  if (!(open("cpu.max") >> quota >> period)) {
    open("cpu.cfs_quota_us") >> quota;
    open("cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return {};
  return quota / period;
}

}  // namespace

std::optional<int> quota_cores(const std::string& root) {
  std::optional<int> least;
  std::ifstream groups(root + "/proc/self/cgroup");
  // Each line is "number:controllers:path", and version 2 names no controllers.
  for (std::string number, controllers, path;
       std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path);) {
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;
    const std::filesystem::path mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    // The quotas of the group's ancestors apply too. In a container, the root is the container's own group.
    for (std::filesystem::path group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      if (const auto cores = quota_of_group(mount / group)) {
        least = static_cast<int>(std::clamp<std::int64_t>(*cores, 1, least.value_or(CPU_SETSIZE)));
      }
      if (group.empty()) break;
    }
  }
  return least;
}

int usable_core_count() {
  // A main thread that has pinned itself to one core says nothing about the rest of the process.
  const cpu_set_t cores = cores_for_pool(2);
  return std::clamp(CPU_COUNT(&cores), 1, quota_cores().value_or(CPU_SETSIZE));
}

cpu_set_t cores_for_pool(int threads) {
  cpu_set_t cores = cores_of_main_thread();
  if (CPU_COUNT(&cores) < threads) CPU_OR(&cores, &cores, &kCoresAtStart);
  return cores;
}

}  // namespace weft::detail::cpu
