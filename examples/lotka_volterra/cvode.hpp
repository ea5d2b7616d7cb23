#pragma once

// The host's side: SUNDIALS CVODE, which owns the state and the Jacobian's memory, and knows nothing of tensors.

#include <functional>
#include <span>
#include <vector>

/// Writes a function of the state `y` to `out`, and returns whether it could.
using Callback = std::function<bool(std::span<const double> y, std::span<double> out)>;

struct System {
  Callback slope;
  /// Column by column.
  Callback jacobian;
};

struct Trajectory {
  /// A row for each time.
  std::vector<double> states;
  long steps = 0;
  long jacobians = 0;
  /// Slopes spent on finite differences, in place of `System::jacobian`.
  long differences = 0;
};

/// Integrates from `start` at `times[0]`, by backward differentiation with Newton's method. Throws if CVODE fails.
Trajectory run_cvode(System system, std::vector<double> start, const std::vector<double>& times);
