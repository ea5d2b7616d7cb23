#pragma once

// The count of the CPU's memory. Each thread keeps a tally of its own and posts it now and then, so a small op makes no
// atomic update, and threads share no cache line.

#include <cstdint>

namespace weft::detail {

struct HostTotals {
  std::int64_t bytes;
  std::int64_t peak_bytes;
  std::int64_t allocations;
};

void count_allocation(std::int64_t bytes);
/// On any thread, whichever made the allocation.
void count_release(std::int64_t bytes);

/// Posts the calling thread's tally first.
HostTotals host_totals();
void reset_host_peak();

}  // namespace weft::detail
