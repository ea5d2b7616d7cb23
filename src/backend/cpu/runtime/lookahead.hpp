#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

namespace weft::detail::cpu {

/// The memory that the next step of a loop will touch. Products ask for it a few lines at a time, so that it arrives
/// while they compute.
struct Lookahead {
  struct Stretch {
    std::intptr_t next;
    std::intptr_t end;
  };

  void fetch(std::int64_t lines) {
    if (pending.empty()) return;
    Stretch& stretch = pending.front();
    const std::intptr_t end = std::min(stretch.next + 64 * lines, stretch.end);
    for (std::intptr_t line = stretch.next; line < end; line += 64)
      __builtin_prefetch(reinterpret_cast<void*>(line), 0, 2);
    stretch.next = end;
    if (end == stretch.end) pending = pending.subspan(1);
  }

  std::span<Stretch> pending;
};

}  // namespace weft::detail::cpu
