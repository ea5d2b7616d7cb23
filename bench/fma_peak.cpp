#include "fma_peak.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <future>
#include <string_view>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fma_peak.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;

// Enough independent chains to hide the instruction's latency, and few enough to stay in registers.
constexpr int kChains = HWY_ARCH_X86 ? 12 : 24;

// The chains are a parameter pack because scalable vectors cannot be array elements.
template <class... Vectors>
HWY_INLINE float advance(int rounds, Vectors... chains) {
  const auto scale = hn::Set(Floats(), 0.999F);
  const auto offset = hn::Set(Floats(), 0.001F);
  for (int round = 0; round < rounds; ++round) ((chains = hn::MulAdd(chains, scale, offset)), ...);
  return (hn::GetLane(chains) + ...);
}

template <int... Chain>
HWY_INLINE float advance_distinct(int rounds, std::integer_sequence<int, Chain...>) {
  return advance(rounds, hn::Set(Floats(), 2.0F + Chain)...);
}

/// Returns how many operations it did.
double multiply_adds(int rounds) {
  [[maybe_unused]] const volatile float kept = advance_distinct(rounds, std::make_integer_sequence<int, kChains>());
  return 2.0 * rounds * kChains * static_cast<double>(hn::Lanes(Floats()));
}

}  // namespace bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace bench {

HWY_EXPORT(multiply_adds);

double fma_peak(int threads) {
  constexpr int kRounds = 10'000'000;
  constexpr int kTrials = 15;
  // Highway gives the better targets the lower bits.
  if (const char* isa = std::getenv("WEFT_ISA"); isa && std::string_view(isa) == "avx2")
    hwy::DisableTargets(HWY_AVX2 - 1);
  // Other work on the machine can only slow a trial down, so the best one is the peak.
  double best = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::future<double>> workers(threads);
    for (auto& worker : workers) worker = std::async(std::launch::async, HWY_DYNAMIC_DISPATCH(multiply_adds), kRounds);
    double operations = 0;
    for (auto& worker : workers) operations += worker.get();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    best = std::max(best, operations / elapsed.count());
  }
  return best;
}

}  // namespace bench
#endif
