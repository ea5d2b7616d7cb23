// Times eager ops in Weft and in libtorch, in turns, in one process and on one thread.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "cases.hpp"
#include "weft/weft.hpp"

namespace bench {
namespace {

struct Weft {
  static weft::Tensor vector(const std::vector<float>& values) { return weft::tensor<float>(values); }
  static double total(const weft::Tensor& x) { return sum(x).item<double>(); }
  static weft::Tensor gradient(const weft::Tensor& at, const auto& f) { return weft::grad(f)(at); }
};

class Timer {
 public:
  explicit Timer(EagerCase work) : work_(std::move(work)) {
    constexpr double kTurnSeconds = 0.03;
    work_.run(1);
    while (seconds() < kTurnSeconds) repeats_ *= 2;
  }

  void take_turn() { samples_.push_back(seconds() / static_cast<double>(repeats_)); }

  double median() {
    std::ranges::sort(samples_);
    return samples_[samples_.size() / 2];
  }

 private:
  double seconds() const {
    const auto start = std::chrono::steady_clock::now();
    work_.run(repeats_);
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }

  EagerCase work_;
  std::int64_t repeats_ = 1;
  std::vector<double> samples_;
};

}  // namespace
}  // namespace bench

int main() {
  constexpr int kRounds = 15;
  weft::set_num_threads(1);
  const auto ours = bench::eager_cases<bench::Weft>();
  const auto theirs = bench::libtorch_cases();
  fmt::print("{:32}{:>12}{:>14}{:>8}\n", "", "Weft, us", "libtorch, us", "ratio");
  for (std::size_t index = 0; index < ours.size(); ++index) {
    if (const double a = ours[index].run(1), b = theirs[index].run(1); !(std::abs(a - b) <= 1e-4 * std::abs(b))) {
      fmt::print(stderr, "{}: Weft gives {}, but libtorch gives {}.\n", ours[index].name, a, b);
      return 1;
    }
    bench::Timer weft(ours[index]);
    bench::Timer libtorch(theirs[index]);
    for (int round = 0; round < kRounds; ++round) {
      weft.take_turn();
      libtorch.take_turn();
    }
    fmt::print("{:32}{:12.3f}{:14.3f}{:7.1f}x\n", ours[index].name, weft.median() * 1e6, libtorch.median() * 1e6,
               libtorch.median() / weft.median());
  }
}
