#pragma once

#include <cstdint>
#include <map>
#include <set>

#include "core/fail.hpp"

namespace weft::detail {

/// A best-fit allocator of offsets.
class Arena {
 public:
  std::int64_t size() const { return size_; }

  std::int64_t allocate(std::int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) return grow(bytes, true);
    const auto [length, offset] = *fit;
    remove_gap(offset, length);
    if (length > bytes) add_gap(offset + bytes, length - bytes);
    return offset;
  }

  /// Allocates at the end, starting in a gap that reaches it if `may_reuse`.
  std::int64_t grow(std::int64_t bytes, bool may_reuse) {
    std::int64_t offset = size_;
    if (may_reuse && !gaps_.empty() && gaps_.rbegin()->first + gaps_.rbegin()->second == size_) {
      offset = gaps_.rbegin()->first;
      remove_gap(offset, size_ - offset);
    }
    size_ = offset + bytes;
    if (size_ > std::int64_t{1} << 60) fail("Out of memory: the temporaries need more than 2^60 bytes.");
    return offset;
  }

  void free(std::int64_t offset, std::int64_t bytes) {
    if (const auto after = gaps_.find(offset + bytes); after != gaps_.end()) {
      bytes += after->second;
      remove_gap(after->first, after->second);
    }
    if (auto before = gaps_.lower_bound(offset); before != gaps_.begin()) {
      const auto [start, length] = *--before;
      if (start + length == offset) {
        remove_gap(start, length);
        offset = start;
        bytes += length;
      }
    }
    add_gap(offset, bytes);
  }

 private:
  void add_gap(std::int64_t offset, std::int64_t length) {
    gaps_.emplace(offset, length);
    by_size_.emplace(length, offset);
  }
  void remove_gap(std::int64_t offset, std::int64_t length) {
    gaps_.erase(offset);
    by_size_.erase({length, offset});
  }

  std::map<std::int64_t, std::int64_t> gaps_;                // offset to length
  std::set<std::pair<std::int64_t, std::int64_t>> by_size_;  // (length, offset)
  std::int64_t size_ = 0;
};

}  // namespace weft::detail
