#pragma once

// One step of an explicit Runge-Kutta method.

#include "ode/problem.hpp"

namespace weft::detail {

/// A weight for each slope so far.
using StageWeights = std::vector<double>;

struct RungeKuttaStage {
  double time;  // as a share of the step
  StageWeights weights;
};

/// The stages after the first. The last is the result, so its slope is the first of the next step.
using Tableau = std::vector<RungeKuttaStage>;

class RungeKuttaStep {
 public:
  /// `slope` is f(from, y). Stages that nothing uses are dropped when the step is compiled.
  RungeKuttaStep(const Tableau& tableau, const VectorField& f, const Tensor& from, const Tensor& to, const Leaves& y,
                 const Leaves& slope);

  const Leaves& end() const { return end_; }
  const Leaves& end_slope() const { return slopes_.back(); }
  /// The step's length times a weighted sum of its slopes.
  Leaves increment(const StageWeights& weights) const;

 private:
  Tensor length_;
  std::vector<Leaves> slopes_;
  Leaves end_;
};

/// `factor`, which is real, times `x`, in the dtype of `x`.
Tensor scaled_by(const Tensor& factor, const Tensor& x);

}  // namespace weft::detail
