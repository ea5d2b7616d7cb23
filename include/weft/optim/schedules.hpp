#pragma once

// Functions of t, the number of updates so far. Any of them can stand for a hyperparameter, and then runs inside the
// compiled step:
//
//     optim::Adam{.lr = optim::CosineDecay{.start = 1e-3, .steps = 10'000}}

#include "weft/optim/number.hpp"

namespace weft::optim {

/// start gamma^floor(t / step_size).
struct StepDecay {
  double start = 1e-3;
  std::int64_t step_size = 0;
  double gamma = 0.1;

  Tensor operator()(const Operand& t) const;
};

/// start gamma^t.
struct ExponentialDecay {
  double start = 1e-3;
  double gamma = 1;

  Tensor operator()(const Operand& t) const;
};

/// Half a cosine from `start` to `end`, where it stays after `steps`.
struct CosineDecay {
  double start = 1e-3;
  std::int64_t steps = 0;
  double end = 0;

  Tensor operator()(const Operand& t) const;
};

/// A straight line from `start` to the first value of `then`, which takes over after `steps` and counts from there.
struct WarmUp {
  double start = 0;
  std::int64_t steps = 0;
  Number then = 1e-3;

  Tensor operator()(const Operand& t) const;
};

/// PyTorch's OneCycleLR: half a cosine from peak / div_factor up to `peak`, over the share `pct_start` of `steps`, and
/// another down to peak / (div_factor final_div_factor), where it stays.
struct OneCycle {
  double peak = 1e-3;
  std::int64_t steps = 0;
  double pct_start = 0.3;
  double div_factor = 25;
  double final_div_factor = 1e4;

  Tensor operator()(const Operand& t) const;
};

}  // namespace weft::optim
