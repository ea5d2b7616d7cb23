#include "backend/gpu/memory_pool.hpp"

#include <bit>
#include <utility>

#include "backend/backend.hpp"
#include "core/fail.hpp"

namespace weft::detail::gpu {

/// Eight sizes to each doubling, so that blocks fit many requests and waste at most an eighth.
std::int64_t MemoryPool::capacity_for(std::int64_t bytes) const {
  const std::int64_t largest = driver_.facts().largest_allocation;
  if (bytes > largest) {
    fail(
        "Out of memory on {} ({}): a tensor, or all the temporaries of a compiled function, would take {} bytes, but "
        "the device allocates at most {} in one piece. Use smaller batches.",
        device_, driver_.facts().name, bytes, largest);
  }
  const auto grain = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(bytes) / 8);
  return std::min(round_up(std::max<std::int64_t>(bytes, 1), std::max<std::int64_t>(grain, 256)), largest);
}

struct MemoryPool::Block final : Buffer {
  Block(MemoryPool& owner, std::int64_t size) : pool(owner) {
    data = pool.take(pool.capacity_for(size));
    bytes = size;
  }
  ~Block() override {
    if (is_child_of_gpu_user()) return;
    const std::scoped_lock lock(pool.mutex_);
    pool.spare_[pool.capacity_for(bytes)].push_back(data);
    pool.bytes_in_use_ -= pool.capacity_for(bytes);
  }

  MemoryPool& pool;
};

std::shared_ptr<Buffer> MemoryPool::allocate(std::int64_t bytes) { return std::make_shared<Block>(*this, bytes); }

std::byte* MemoryPool::take(std::int64_t capacity) {
  const std::scoped_lock lock(mutex_);
  std::byte* base = nullptr;
  if (std::vector<std::byte*>& blocks = spare_[capacity]; !blocks.empty()) {
    base = blocks.back();
    blocks.pop_back();
  } else {
    base = take_fresh(capacity);
  }
  bytes_in_use_ += capacity;
  return base;
}

std::byte* MemoryPool::take_fresh(std::int64_t capacity) {
  std::byte* base = driver_.allocate(capacity);
  if (base == nullptr) {
    free_spare();
    base = driver_.allocate(capacity);
  }
  if (base == nullptr) {
    fail("Out of memory on {} ({}): could not allocate {} bytes, with {} in use by Weft.", device_,
         driver_.facts().name, capacity, bytes_in_use_);
  }
  ++allocations_;
  bytes_held_ += capacity;
  peak_bytes_ = std::max(peak_bytes_, bytes_held_);
  return base;
}

void MemoryPool::free_spare() {
  driver_.synchronize();
  for (const auto& [size, blocks] : std::exchange(spare_, {})) {
    for (std::byte* block : blocks) driver_.free(block);
  }
  bytes_held_ = bytes_in_use_;
}

MemoryStats MemoryPool::stats(const Buffer* workspace) {
  const std::scoped_lock lock(mutex_);
  const std::int64_t in_use = bytes_in_use_ - (workspace != nullptr ? capacity_for(workspace->bytes) : 0);
  return {in_use, bytes_held_ - in_use, peak_bytes_, allocations_};
}

void MemoryPool::reset_peak() {
  const std::scoped_lock lock(mutex_);
  peak_bytes_ = bytes_held_;
}

void MemoryPool::trim() {
  const std::scoped_lock lock(mutex_);
  free_spare();
}

}  // namespace weft::detail::gpu
