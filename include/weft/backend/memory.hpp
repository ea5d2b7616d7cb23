#pragma once

#include <cstdint>

#include "weft/core/device.hpp"

namespace weft {

/// What Weft holds on one device, for all threads. Memory that a view borrows is not counted.
struct MemoryStats {
  /// The elements of living tensors.
  std::int64_t bytes_in_use = 0;
  /// Workspaces and spare blocks, kept for the next call.
  std::int64_t bytes_cached = 0;
  /// The most that those two have been together, since the start or since `reset_peak_memory`.
  std::int64_t peak_bytes = 0;
  /// How many blocks have been taken from the heap or the driver.
  std::int64_t allocations = 0;

  bool operator==(const MemoryStats&) const = default;
};

/// On the CPU the figures are exact for the calling thread and for threads that have ended. Each other thread reports
/// its changes when they add up to 64 KiB.
MemoryStats memory_stats(Device device = Device::cpu());

/// Lowers the peak to what is held now.
void reset_peak_memory(Device device = Device::cpu());

/// Frees the calling thread's compiled eager ops, and on the CPU its workspace, or on a GPU all that is cached.
/// Every thread's own are also freed when it ends.
void trim_memory(Device device = Device::cpu());

}  // namespace weft
