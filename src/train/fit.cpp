#include "weft/train/fit.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ostream>
#include <ranges>

#include "io/contents.hpp"
#include "train/history_file.hpp"
#include "train/position.hpp"
#include "weft/data/batches.hpp"
#include "weft/ops/random.hpp"
#include "weft/train/progress.hpp"

namespace weft {

using detail::fail;
using detail::Position;

namespace {

std::int64_t rows_of(const Tree& data) { return detail::flatten(data)[0].size(0); }

void check(const Tree& data, const FitOptions& options) {
  if (options.epochs < 0 || options.checkpoint_steps < 0) {
    fail("fit: epochs is {} and checkpoint_steps {}, but neither may be negative.", options.epochs,
         options.checkpoint_steps);
  }
  if (options.checkpoint_steps > 0 && options.checkpoint.empty())
    fail("fit: checkpoint_steps needs a checkpoint to save to.");
  if (data::batches(data, options.batch_size, {.drop_last = options.drop_last}).size() == 0) {
    fail("fit: the data has too few rows for one batch of {}.", options.batch_size);
  }
  if (!options.validation.empty() && data::batches<Tree>(options.validation, options.batch_size).size() == 0) {
    fail("fit: the validation data has no rows.");
  }
  for (const std::string& path : {options.history_file, options.checkpoint}) {
    if (!path.empty()) detail::naming_file("save", path, [&] { const detail::AtomicFile trial(path); });
  }
  const EarlyStopping& rule = options.early_stopping;
  if (rule.patience == 0) return;
  if (rule.patience < 0 || !(rule.min_delta >= 0)) {
    fail("fit: patience is {} and min_delta {}, but neither may be negative.", rule.patience, rule.min_delta);
  }
  if (rule.monitor.starts_with("validation_") && options.validation.empty()) {
    fail("fit: early stopping monitors \"{}\", but there is no validation data.", rule.monitor);
  }
}

/// The Trainer's position is up to date whenever a callback runs, so that the callback can save it.
class Loop {
 public:
  Loop(Trainer& trainer, const Tree& data, const FitOptions& options)
      : trainer_(trainer), data_(data), options_(options) {
    std::error_code ignored;
    const bool has_file = !options.checkpoint.empty() && std::filesystem::exists(options.checkpoint, ignored);
    // A Trainer that is already at this checkpoint may have been adjusted since.
    if (has_file && memo().path != options.checkpoint) trainer.restore(options.checkpoint);
    if (!has_file && !options.resume) memo().position.reset();
    if (options.early_stopping.patience == 0) at().best_epoch = 0;
    if (at().best_epoch == 0 || !options.early_stopping.restore_best) at().best.reset();
    if (at().best_epoch == 0) unwatched_epochs_ = std::ssize(at().epochs);
  }

  History run() {
    StopReason reason = StopReason::finished;
    while (std::ssize(at().epochs) < options_.epochs && !has_stalled() && reason == StopReason::finished) {
      if (train()) {
        finish_epoch();
      } else {
        reason = StopReason::requested;
      }
      save();
    }
    if (has_stalled()) reason = StopReason::early_stopping;
    if (reason != StopReason::requested && at().best) {
      trainer_.set_params(at().best->params);
      trainer_.set_state(at().best->state);
    }
    return {at().epochs, reason, at().best_epoch};
  }

 private:
  detail::RunMemo& memo() const { return detail::TrainerAccess::memo(trainer_); }

  Position& at() {
    std::optional<Position>& position = memo().position;
    return position ? *position : position.emplace();
  }

  void save() const {
    if (!options_.checkpoint.empty()) trainer_.save(options_.checkpoint, Tree(memo().extra));
  }

  bool has_stalled() {
    const std::int64_t patience = options_.early_stopping.patience;
    return patience > 0 && std::ssize(at().epochs) - std::max(at().best_epoch, unwatched_epochs_) >= patience;
  }

  /// The rest of an epoch's steps. False if it is asked to stop.
  bool train() {
    if (at().batches == 0) {
      at().rows = rows_of(data_);
      at().batch_size = options_.batch_size;
      // The steps so far are in the key, so that a second call of `fit` does not repeat the first's orders.
      at().order = options_.shuffle.defined() ? random::fold_in(options_.shuffle, trainer_.steps()) : Tensor();
    } else if (at().rows != rows_of(data_) || at().batch_size != options_.batch_size) {
      fail("fit: it resumes within an epoch of {} rows in batches of {}, but now has {} rows in batches of {}.",
           at().rows, at().batch_size, rows_of(data_), options_.batch_size);
    }
    const auto batches =
        data::batches(data_, options_.batch_size, {.shuffle = at().order, .drop_last = options_.drop_last});
    Progress progress(options_.progress ? std::max<std::int64_t>(batches.size() - at().batches, 0) : 0,
                      {.label = fmt::format("epoch {}", at().epochs.size() + 1)});
    while (at().batches < batches.size()) {
      if (options_.stop.stop_requested()) return false;
      const Tree batch = batches[at().batches];
      const StepResult result = trainer_.step(batch);
      if (!may_skip_ || std::isfinite(result.loss.item<double>())) at().means.add(result, rows_of(batch));
      ++at().batches;
      progress.step(result.loss);
      if (options_.on_step) options_.on_step(result);
      if (options_.checkpoint_steps > 0 && trainer_.steps() % options_.checkpoint_steps == 0) save();
    }
    return true;
  }

  void finish_epoch() {
    Epoch epoch{std::ssize(at().epochs) + 1, {}};
    at().means.report("", epoch);
    if (epoch.metrics.empty()) epoch.metrics.emplace_back("loss", NAN);
    if (!options_.validation.empty()) {
      detail::Means means;
      for (const Tree& batch : data::batches<Tree>(options_.validation, options_.batch_size))
        means.add(trainer_.evaluate(batch), rows_of(batch));
      means.report("validation_", epoch);
    }
    if (const EarlyStopping& rule = options_.early_stopping; rule.patience > 0) {
      const auto score = [&](const Epoch& own) { return rule.maximise ? -own[rule.monitor] : own[rule.monitor]; };
      if (score(epoch) < (at().best_epoch > 0 ? score(at().epochs[at().best_epoch - 1]) : INFINITY) - rule.min_delta) {
        at().best_epoch = epoch.number;
        if (rule.restore_best) at().best = {trainer_.params(), trainer_.state()};
      }
    }
    at().epochs.push_back(epoch);
    at().batches = 0;
    at().means = {};
    if (!options_.history_file.empty()) detail::write_history(options_.history_file, at().epochs);
    if (options_.on_epoch) options_.on_epoch(epoch);
  }

  Trainer& trainer_;
  const Tree& data_;
  const FitOptions& options_;
  std::int64_t unwatched_epochs_ = 0;  // those before early stopping was turned on
  bool may_skip_ = detail::TrainerAccess::may_skip(trainer_);
};

}  // namespace

double Epoch::operator[](std::string_view name) const {
  for (const auto& [own, value] : metrics) {
    if (own == name) return value;
  }
  fail("There is no metric \"{}\". The metrics are: {}.", name, fmt::join(std::views::keys(metrics), ", "));
}

const Epoch& History::best() const {
  if (best_epoch < 1 || best_epoch > std::ssize(epochs))
    fail("There is no best epoch: early stopping was off, or saw no finite value.");
  return epochs[best_epoch - 1];
}

std::ostream& operator<<(std::ostream& out, const Epoch& epoch) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : epoch.metrics) parts.push_back(fmt::format("{} {:#.4g}", name, value));
  return out << fmt::format("epoch {}: {}", epoch.number, fmt::join(parts, ", "));
}

History fit(Trainer& trainer, const Tree& data, const FitOptions& options) {
  check(data, options);
  return Loop(trainer, data, options).run();
}

}  // namespace weft
