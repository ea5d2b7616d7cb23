#include "backend/gpu/memory_pool.hpp"

#include <bit>
#include <utility>

#include "core/fail.hpp"

namespace weft::detail::gpu {

namespace {

/// Eight sizes to each doubling, so that blocks fit many requests and waste at most an eighth.
std::int64_t capacity_for(std::int64_t bytes) {
  const auto grain = static_cast<std::int64_t>(std::bit_floor<std::uint64_t>(bytes) / 8);
  return round_up(std::max<std::int64_t>(bytes, 1), std::max<std::int64_t>(grain, 256));
}

}  // namespace

struct MemoryPool::Block final : Buffer {
  Block(MemoryPool& owner, std::int64_t size) : pool(owner) {
    data = pool.take(capacity_for(size));
    bytes = size;
  }
  ~Block() override {
    const std::scoped_lock lock(pool.mutex_);
    pool.spare_[capacity_for(bytes)].push_back(data);
    pool.bytes_in_use_ -= capacity_for(bytes);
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
    base = driver_.allocate(capacity);
  }
  if (base == nullptr) {
    driver_.synchronize();
    for (const auto& [size, blocks] : std::exchange(spare_, {})) {
      for (std::byte* block : blocks) driver_.free(block);
    }
    base = driver_.allocate(capacity);
  }
  if (base == nullptr) {
    fail("Out of memory on {} ({}): could not allocate {} bytes, with {} in use by Weft.", device_,
         driver_.facts().name, capacity, bytes_in_use_);
  }
  bytes_in_use_ += capacity;
  return base;
}

}  // namespace weft::detail::gpu
