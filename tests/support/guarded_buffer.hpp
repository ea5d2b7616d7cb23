#pragma once

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <span>

namespace weft::test {

/// Memory that ends at a guard page, so that reading or writing past its end is a crash.
class GuardedBuffer {
 public:
  explicit GuardedBuffer(std::size_t bytes) : mapped_bytes_((bytes / page_bytes() + 2) * page_bytes()) {
    void* start = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start_ = static_cast<std::byte*>(start);
    EXPECT_EQ(mprotect(guard(), page_bytes(), PROT_NONE), 0);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(start_, mapped_bytes_); }

  /// The last `count` elements before the guard page.
  template <class T>
  std::span<T> last(std::int64_t count) const {
    return {reinterpret_cast<T*>(guard()) - count, static_cast<std::size_t>(count)};
  }

 private:
  static std::size_t page_bytes() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }
  std::byte* guard() const { return start_ + mapped_bytes_ - page_bytes(); }

  std::size_t mapped_bytes_;
  std::byte* start_ = nullptr;
};

}  // namespace weft::test
