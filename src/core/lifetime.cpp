#include "core/lifetime.hpp"

#include <array>
#include <cstdint>

#include "platform/process.hpp"

namespace weft::detail {

namespace {

struct alignas(64) Stripe {
  std::mutex mutex;
};

constexpr int kStripeBits = 4;
constinit std::array<Stripe, 1 << kStripeBits> stripes;

void lock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.lock();
}

void unlock_stripes() {
  for (Stripe& stripe : stripes) stripe.mutex.unlock();
}

[[maybe_unused]] const int kForkWaitsForStripes = on_fork(lock_stripes, unlock_stripes, unlock_stripes);

}  // namespace

std::unique_lock<std::mutex> lock_briefly(const void* object) {
  const std::uint64_t hash = reinterpret_cast<std::uintptr_t>(object) * 0x9E3779B97F4A7C15U;
  return std::unique_lock(stripes[hash >> (64 - kStripeBits)].mutex);
}

}  // namespace weft::detail
