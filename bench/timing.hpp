#pragma once

#include <algorithm>
#include <chrono>
#include <vector>

#include "workloads.hpp"

namespace bench {

inline double seconds_per_step(const Step& step, int count) {
  const auto start = std::chrono::steady_clock::now();
  for (int taken = 0; taken < count; ++taken) step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / count;
}

/// The median time of each step. They take short turns of equally many steps, to share the machine's drift.
inline std::vector<double> median_seconds_in_turns(const std::vector<Step>& steps) {
  constexpr int kRounds = 51;
  for (const Step& step : steps) seconds_per_step(step, 20);  // compiles it and warms it up
  const int per_turn = static_cast<int>(0.02 / seconds_per_step(steps[0], 20)) + 1;
  std::vector<std::vector<double>> seconds(steps.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < steps.size(); ++i) seconds[i].push_back(seconds_per_step(steps[i], per_turn));
  }
  std::vector<double> medians;
  for (std::vector<double>& turns : seconds) {
    std::ranges::sort(turns);
    medians.push_back(turns[kRounds / 2]);
  }
  return medians;
}

}  // namespace bench
