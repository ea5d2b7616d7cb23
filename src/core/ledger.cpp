#include "core/ledger.hpp"

#include <algorithm>
#include <atomic>

namespace weft::detail {

namespace {

constexpr std::int64_t kSlackBytes = 64 << 10;

std::atomic<std::int64_t> posted_bytes = 0;
std::atomic<std::int64_t> posted_peak = 0;
std::atomic<std::int64_t> posted_allocations = 0;

/// A thread's counts that it has not yet posted, that is, added to the global totals. It has no destructor, because the
/// destructors of other thread-local objects may still free tensors.
struct Tally {
  HostTotals pending;
  std::int64_t slack;  // the bytes that may stay unposted: 0 before the first post, and at thread exit
  bool has_started;
};

thread_local constinit Tally thread_tally{};

void post_tally() {
  struct Lifetime {
    Lifetime() { thread_tally.slack = kSlackBytes; }
    ~Lifetime() {
      thread_tally.slack = 0;
      post_tally();
    }
  };
  Tally& tally = thread_tally;
  if (!tally.has_started) {
    tally.has_started = true;
    thread_local const Lifetime kLifetime;
  }
  const std::int64_t highest = posted_bytes.fetch_add(tally.pending.bytes) + tally.pending.peak_bytes;
  for (std::int64_t peak = posted_peak; peak < highest && !posted_peak.compare_exchange_weak(peak, highest);) {
  }
  posted_allocations += tally.pending.allocations;
  tally.pending = {};
}

}  // namespace

void count_allocation(std::int64_t bytes) {
  Tally& tally = thread_tally;
  ++tally.pending.allocations;
  tally.pending.bytes += bytes;
  tally.pending.peak_bytes = std::max(tally.pending.peak_bytes, tally.pending.bytes);
  if (tally.pending.bytes >= tally.slack) post_tally();
}

void count_release(std::int64_t bytes) {
  Tally& tally = thread_tally;
  tally.pending.bytes -= bytes;
  if (-tally.pending.bytes >= tally.slack) post_tally();
}

HostTotals host_totals() {
  post_tally();
  return {posted_bytes, posted_peak, posted_allocations};
}

void reset_host_peak() { posted_peak = host_totals().bytes; }

}  // namespace weft::detail
