#pragma once

#include <map>
#include <mutex>

#include "backend/gpu/driver.hpp"

namespace weft::detail::gpu {

/// Keeps freed device memory for the next request of its size. With a single queue a block can be handed out again at
/// once: its new owner's work is queued behind its last owner's.
class MemoryPool {
 public:
  MemoryPool(Device device, Driver& driver) : device_(device), driver_(driver) {}

  /// When the device is full, it gives back what it keeps and tries once more before it throws.
  std::shared_ptr<Buffer> allocate(std::int64_t bytes);

  /// `workspace`, a block of this pool or null, counts as cached.
  MemoryStats stats(const Buffer* workspace);
  void reset_peak();
  /// Gives the spare blocks back to the driver.
  void trim();

 private:
  struct Block;

  std::int64_t capacity_for(std::int64_t bytes) const;
  std::byte* take(std::int64_t capacity);
  std::byte* take_fresh(std::int64_t capacity);
  void free_spare();

  Device device_;
  Driver& driver_;
  std::mutex mutex_;
  std::map<std::int64_t, std::vector<std::byte*>> spare_;  // by capacity
  std::int64_t bytes_in_use_ = 0;
  std::int64_t bytes_held_ = 0;  // in use or spare
  std::int64_t peak_bytes_ = 0;
  std::int64_t allocations_ = 0;
};

}  // namespace weft::detail::gpu
