#include "weft/train/fit.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ostream>
#include <ranges>

#include "core/fail.hpp"
#include "train/history_file.hpp"
#include "weft/data/batches.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/random.hpp"
#include "weft/train/progress.hpp"

namespace weft {

using detail::fail;

namespace {

/// The totals stay on their device until the end, so that no step waits for them.
class Means {
 public:
  void add(const StepResult& result, const Tree& batch) {
    const std::int64_t rows = detail::flatten(batch)[0].size(0);
    add("loss", result.loss, rows);
    for (const auto& [path, value] : result.statistics.leaves()) {
      if (path != "loss" && value.size() == 1 && !is_complex(value.dtype()))
        add(path.empty() ? "statistic" : path, value, rows);
    }
  }

  void report(const std::string& prefix, Epoch& epoch) const {
    for (const auto& [name, sum, rows] : totals_) {
      epoch.metrics.emplace_back(prefix + name, sum.item<double>() / static_cast<double>(rows));
    }
  }

 private:
  struct Total {
    std::string name;
    Tensor sum = zeros({}, DType::f64);
    std::int64_t rows = 0;
  };

  void add(const std::string& name, const Tensor& value, std::int64_t rows) {
    const auto found = std::ranges::find(totals_, name, &Total::name);
    Total& total = found != totals_.end() ? *found : totals_.emplace_back(Total{name});
    total.sum += value.to(DType::f64) * rows;
    total.rows += rows;
  }

  std::vector<Total> totals_;
};

/// Empty if it is asked to stop.
std::optional<Epoch> run_epoch(Trainer& trainer, const Tree& data, const FitOptions& options, std::int64_t number) {
  // The steps so far are in the order's key, so that a second call of `fit` does not repeat the first's orders.
  const Tensor order = options.shuffle.defined() ? random::fold_in(options.shuffle, trainer.steps()) : Tensor();
  const auto batches = data::batches(data, options.batch_size, {.shuffle = order, .drop_last = options.drop_last});
  if (batches.size() == 0) fail("fit: the data has too few rows for one batch of {}.", options.batch_size);
  Progress progress(options.progress ? batches.size() : 0, {.label = fmt::format("epoch {}", number)});
  Means training;
  for (const Tree& batch : batches) {
    if (options.stop.stop_requested()) return {};
    const StepResult result = trainer.step(batch);
    training.add(result, batch);
    progress.step(result.loss);
    if (options.on_step) options.on_step(result);
  }
  Epoch epoch{number, {}};
  training.report("", epoch);
  if (options.validation.empty()) return epoch;
  Means validation;
  for (const Tree& batch : data::batches(options.validation, options.batch_size))
    validation.add(trainer.evaluate(batch), batch);
  validation.report("validation_", epoch);
  return epoch;
}

void check(const FitOptions& options) {
  if (options.epochs < 0) fail("fit: epochs is {}, but must not be negative.", options.epochs);
  if (!options.validation.empty() && data::batches(options.validation, options.batch_size).size() == 0) {
    fail("fit: the validation data has no rows.");
  }
  if (!options.history_file.empty()) detail::check_history_file(options.history_file);
  if (!options.early_stopping) return;
  const EarlyStopping& rule = *options.early_stopping;
  if (rule.patience < 1 || !(rule.min_delta >= 0)) {
    fail("fit: patience is {} and min_delta {}, but they must be at least 1 and 0.", rule.patience, rule.min_delta);
  }
  if (rule.monitor.starts_with("validation_") && options.validation.empty()) {
    fail("fit: early stopping monitors \"{}\", but there is no validation data.", rule.monitor);
  }
}

}  // namespace

double Epoch::operator[](std::string_view name) const {
  for (const auto& [own, value] : metrics) {
    if (own == name) return value;
  }
  fail("There is no metric \"{}\". The metrics are: {}.", name, fmt::join(std::views::keys(metrics), ", "));
}

std::ostream& operator<<(std::ostream& out, const Epoch& epoch) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : epoch.metrics) parts.push_back(fmt::format("{} {:#.4g}", name, value));
  return out << fmt::format("epoch {}: {}", epoch.number, fmt::join(parts, ", "));
}

History fit(Trainer& trainer, const Tree& data, const FitOptions& options) {
  check(options);
  History history;
  double lowest = INFINITY;
  std::optional<nn::Variables> best;
  for (std::int64_t number = 1; number <= options.epochs && history.reason == StopReason::finished; ++number) {
    const std::optional<Epoch> epoch = run_epoch(trainer, data, options, number);
    if (!epoch) {
      history.reason = StopReason::requested;
      break;
    }
    history.epochs.push_back(*epoch);
    if (!options.history_file.empty()) detail::write_history(options.history_file, history.epochs);
    if (const auto& rule = options.early_stopping) {
      const double score = rule->maximise ? -(*epoch)[rule->monitor] : (*epoch)[rule->monitor];
      if (score < lowest - rule->min_delta) {
        lowest = score;
        history.best_epoch = number;
        if (rule->restore_best) best = {trainer.params(), trainer.state()};
      }
      if (number - history.best_epoch >= rule->patience) history.reason = StopReason::early_stopping;
    }
    if (options.on_epoch) options.on_epoch(*epoch);
  }
  if (best) {
    trainer.set_params(best->params);
    trainer.set_state(best->state);
  }
  return history;
}

}  // namespace weft
