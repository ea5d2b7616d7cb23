#include "support/allocations.hpp"

#include <cstdlib>
#include <new>

namespace {

thread_local std::size_t allocations = 0;
thread_local std::ptrdiff_t live_blocks = 0;

void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
  void* block = nullptr;
  if (posix_memalign(&block, std::max(alignment, alignof(std::max_align_t)), bytes) != 0) return nullptr;
  ++allocations;
  ++live_blocks;
  return block;
}

void* or_throw(void* block) {
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

void release(void* block) noexcept {
  if (block != nullptr) --live_blocks;
  std::free(block);
}

}  // namespace

// These replace the allocator of the whole test program, the library included. The array forms call them.
void* operator new(std::size_t bytes) { return or_throw(allocate(bytes, 0)); }
void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept { return allocate(bytes, 0); }
void* operator new(std::size_t bytes, std::align_val_t alignment) {
  return or_throw(allocate(bytes, static_cast<std::size_t>(alignment)));
}
void* operator new(std::size_t bytes, std::align_val_t alignment, const std::nothrow_t& /*tag*/) noexcept {
  return allocate(bytes, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/) noexcept { release(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept { release(block); }
void operator delete(void* block, std::size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept { release(block); }

namespace weft::test {

std::size_t count_allocations(const std::function<void()>& action) {
  const std::size_t before = allocations;
  action();
  return allocations - before;
}

std::ptrdiff_t count_retained_allocations(const std::function<void()>& action) {
  const std::ptrdiff_t before = live_blocks;
  action();
  return live_blocks - before;
}

}  // namespace weft::test
