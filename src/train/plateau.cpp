#include "train/plateau.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "optim/arrangement.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

namespace {

/// The positions of the learning rates among a State's numbers.
std::vector<std::size_t> rates_of(const optim::State& state) {
  std::vector<std::size_t> positions;
  for (const Stage& stage : Optimiser::arrangement(state).content("fit").stages) {
    const std::size_t index = std::ranges::find(stage.rule->names, "lr") - stage.rule->names.begin();
    if (index == stage.rule->names.size()) continue;
    if (std::ranges::count(stage.schedules[index], nullptr) < std::ssize(stage.rows))
      fail("fit: reduce_on_plateau cannot lower a learning rate that follows a schedule. Give the rule a number.");
    positions.push_back(stage.hyperparameter(index));
  }
  return positions;
}

}  // namespace

void check_plateau(const ReduceOnPlateau& rule, const optim::State& state) {
  if (!(rule.factor > 0 && rule.factor < 1) || rule.patience < 0 || rule.cooldown < 0 || !(rule.threshold >= 0) ||
      !(rule.min_lr >= 0))
    fail("fit: reduce_on_plateau needs a factor between 0 and 1, and none of its other numbers may be negative.");
  if (rates_of(state).empty()) fail("fit: reduce_on_plateau needs a rule that has a learning rate, \"lr\".");
}

bool has_reached_plateau(const ReduceOnPlateau& rule, std::span<const Epoch> epochs) {
  epochs.back()[rule.monitor];
  double best = INFINITY;
  std::int64_t waited = 0, resting = 0;
  bool falls = false;
  for (const Epoch& epoch : epochs) {
    // An earlier call of `fit` may have measured other things.
    if (std::ranges::count(epoch.metrics, rule.monitor, &std::pair<std::string, double>::first) == 0) continue;
    const double score = rule.maximise ? -epoch[rule.monitor] : epoch[rule.monitor];
    const bool is_better = score < (std::isinf(best) ? best : best - rule.threshold * std::abs(best));
    best = is_better ? score : best;
    waited = is_better || resting > 0 ? 0 : waited + 1;
    falls = waited > rule.patience;
    resting = falls ? rule.cooldown : resting - 1;
    waited = falls ? 0 : waited;
  }
  return falls;
}

optim::State with_lower_rates(const ReduceOnPlateau& rule, optim::State state) {
  for (const std::size_t position : rates_of(state)) {
    Tensor& rates = Optimiser::numbers(state)[position];
    rates = minimum(rates, maximum(rates * rule.factor, rule.min_lr));
  }
  return state;
}

}  // namespace weft::detail
