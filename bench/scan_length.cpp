// Prints how long it takes to trace and compile the gradient of a scan, for few steps and for many.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "weft/weft.hpp"

namespace {

using namespace weft;

/// The first call of a jitted function also runs it. So the loop is in a branch that is not taken.
double seconds_to_compile(std::int64_t steps) {
  const auto rollout = [steps](const Tensor& w) {
    const auto step = [&](const Tensor& y) {
      const Tensor next = y + 0.01 * tanh(matmul(y, w));
      return std::pair{next, next};
    };
    return mean(square(scan(step, w, steps).second));
  };
  const auto maybe = jit([&](const Tensor& runs, const Tensor& w) { return cond(runs, grad(rollout), positive, w); });
  const auto start = std::chrono::steady_clock::now();
  maybe(scalar(false), ones({4, 4}));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main() {
  constexpr std::array<std::int64_t, 2> kSteps{100, 100'000};
  std::array<std::array<double, 51>, 2> seconds{};
  for (std::size_t round = 0; round < seconds[0].size(); ++round) {
    for (const int which : {0, 1}) seconds[which][round] = seconds_to_compile(kSteps[which]);
  }
  for (const int which : {0, 1}) {
    std::ranges::sort(seconds[which]);
    const double median = seconds[which][seconds[which].size() / 2];
    fmt::print("trace and compile a scan of {:6} steps, with its gradient: {:.3f} ms\n", kSteps[which], median * 1e3);
  }
}
