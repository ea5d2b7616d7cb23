#pragma once

// Counts the CPU memory in use. Each thread keeps its own tally, and adds it to the global totals once it has changed
// by 64 KiB. So a small op makes no atomic update, and threads share no cache line.

#include <cstdint>

namespace weft::detail {

struct HostTotals {
  std::int64_t bytes;
  std::int64_t peak_bytes;
  std::int64_t allocations;
};

void count_allocation(std::int64_t bytes);
/// May be called on another thread than the one that made the allocation.
void count_release(std::int64_t bytes);

/// Adds the calling thread's tally to the totals first.
HostTotals host_totals();
void reset_host_peak();

}  // namespace weft::detail
