#include "ode/runge_kutta.hpp"

#include "weft/ops/elementwise.hpp"

namespace weft::detail {

Tensor scaled_by(const Tensor& factor, const Tensor& x) { return factor.to(real_dtype(x.dtype())) * x; }

RungeKuttaStep::RungeKuttaStep(const Tableau& tableau, const VectorField& f, const Tensor& from, const Tensor& to,
                               const Leaves& y, const Leaves& slope)
    : length_(to - from), slopes_{slope} {
  for (const auto& [time, weights] : tableau) {
    end_ = increment(weights);
    for (std::size_t leaf = 0; leaf < y.size(); ++leaf) end_[leaf] += y[leaf];
    // from + length may round to beyond `to`, where f need not be defined.
    slopes_.push_back(f(time == 1 ? to : from + time * length_, end_));
  }
}

Leaves RungeKuttaStep::increment(const StageWeights& weights) const {
  Leaves totals(slopes_[0].size());
  for (std::size_t leaf = 0; leaf < totals.size(); ++leaf) {
    Tensor& total = totals[leaf];
    for (std::size_t stage = 0; stage < weights.size(); ++stage) {
      if (weights[stage] == 0) continue;
      const Tensor term = slopes_[stage][leaf] * weights[stage];
      total = total.defined() ? total + term : term;
    }
    total = scaled_by(length_, total);
  }
  return totals;
}

}  // namespace weft::detail
