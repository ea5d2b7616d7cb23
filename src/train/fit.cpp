#include "weft/train/fit.hpp"

#include <fmt/format.h>

#include <cmath>
#include <ostream>
#include <ranges>

#include "io/contents.hpp"
#include "optim/stored_state.hpp"
#include "train/feed.hpp"
#include "train/history_file.hpp"
#include "train/plateau.hpp"
#include "train/position.hpp"
#include "train/resume.hpp"
#include "train/sharing.hpp"
#include "weft/data/batches.hpp"
#include "weft/ops/random.hpp"
#include "weft/train/event_log.hpp"
#include "weft/train/progress.hpp"

namespace weft {

using detail::fail;
using detail::Feed;
using detail::Position;

namespace {

void check(const Feed& data, const Feed& validation, const FitOptions& options, bool writes) {
  if (options.epochs < 0 || options.checkpoint_steps < 0) {
    fail("fit: epochs is {} and checkpoint_steps {}, but neither may be negative.", options.epochs,
         options.checkpoint_steps);
  }
  if (options.checkpoint_steps > 0 && options.checkpoint.empty())
    fail("fit: checkpoint_steps needs a checkpoint to save to.");
  if (options.log_steps < 1) fail("fit: log_steps is {}, but must be at least 1.", options.log_steps);
  if (data.count() == 0) fail("fit: the data has too few rows for one batch of {}.", options.batch_size);
  if (!options.validation.empty() && !options.validation_source.empty())
    fail("fit: it takes `validation` or `validation_source`, but not both.");
  if (!validation.empty() && validation.count() == 0) fail("fit: the validation data has no rows.");
  if (options.reduce_on_plateau && options.reduce_on_plateau->monitor.starts_with("validation_") && validation.empty())
    fail("fit: reduce_on_plateau monitors \"{}\", but there is no validation data.",
         options.reduce_on_plateau->monitor);
  if (writes && !options.checkpoint.empty()) {
    detail::naming_file("save", options.checkpoint, [&] {
      detail::check_checkpoint_name(options.checkpoint);
      const detail::AtomicFile trial(options.checkpoint);
    });
  }
  const EarlyStopping& rule = options.early_stopping;
  if (rule.patience == 0) return;
  if (rule.patience < 0 || !(rule.min_delta >= 0)) {
    fail("fit: patience is {} and min_delta {}, but neither may be negative.", rule.patience, rule.min_delta);
  }
  if (rule.monitor.starts_with("validation_") && validation.empty()) {
    fail("fit: early stopping monitors \"{}\", but there is no validation data.", rule.monitor);
  }
}

void require_batches(std::string_view range, std::int64_t count, std::int64_t epoch) {
  if (count == 0)
    fail("fit: the {} gave no batch in epoch {}. It must start afresh each time that it is begun.", range, epoch);
}

/// The Trainer's position is up to date whenever a callback runs, so that the callback can save it.
class Loop {
 public:
  Loop(Trainer& trainer, Feed data, const FitOptions& options)
      : trainer_(trainer),
        data_(std::move(data)),
        validation_(options.validation, options.validation_source, options, false),
        options_(options) {
    check(data_, validation_, options, leads());
    checksums_ = {data_.checksum(), validation_.checksum()};
    std::error_code ignored;
    const bool has_file =
        leader_says(!options.checkpoint.empty() && std::filesystem::exists(options.checkpoint, ignored));
    // If this Trainer saved or restored the file, it may have been trained or adjusted since. It is then restored only
    // if the file has more steps, because another Trainer has continued the run.
    const bool restores = leader_says(
        leads() && has_file && (!memo().has_file(options.checkpoint) || detail::is_ahead(options.checkpoint, trainer)));
    if (restores) {
      detail::require_resumable(trainer, options, checksums_);
      trainer.restore(options.checkpoint);
    }
    const bool is_new_run = !memo().position || (!has_file && !options.resume);
    if (!is_new_run) detail::require_same_data(at(), options, checksums_, options.resume);
    if ((is_new_run ? 0 : std::ssize(at().epochs)) < options.epochs) require_something_to_train();
    if (leads() && !options.history_file.empty()) {
      // A run that is killed before its first checkpoint may have written one row.
      history_.emplace(options.history_file, !is_new_run ? INT64_MAX : options.checkpoint.empty() ? 0 : 1);
    }
    if (options.reduce_on_plateau) detail::check_plateau(*options.reduce_on_plateau, trainer.optimiser_state());
    if (leads() && !options.log_folder.empty()) log_.emplace(options.log_folder, is_new_run ? -1 : trainer.steps());
    if (is_new_run) start_run(has_file);
    note_data();
    if (!options.checkpoint.empty()) non_finite_at_start_ = detail::non_finite_paths(trainer.params(), trainer.state());
    if (options.early_stopping.patience == 0) at().best_epoch = 0;
    if (at().best_epoch == 0 || !options.early_stopping.restore_best) at().best.reset();
    if (at().best_epoch == 0) unwatched_epochs_ = std::ssize(at().epochs);
    if (team_ != nullptr) team_->require_same("fit", facts());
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
    // A barrier: no rank returns before the files are written, or misses a failure to write them.
    if (team_ != nullptr) team_->require_same("the end of fit", {});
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

  void require_something_to_train() const {
    const detail::Flags is_trained = detail::trained_leaves({trainer_.params(), trainer_.optimiser_state(), {}, {}});
    if (std::ranges::count(is_trained, true) > 0) return;
    fail(
        "fit: there is nothing to train, since the model has no parameter that is not frozen. Thaw some, or use "
        "Trainer::evaluate.");
  }

  void start_run(bool has_file) {
    // Forget the checkpoints of earlier runs. If this run has no checkpoint, keep the latest as the Trainer's own.
    std::vector<std::string>& files = memo().files;
    if (!has_file && !files.empty()) files.erase(files.begin(), files.end() - (options_.checkpoint.empty() ? 1 : 0));
    memo().position.emplace();
    memo().first_settings = detail::optimiser_settings(trainer_.optimiser_state());
    memo().first_settings.set("batch_size", options_.batch_size);
  }

  void note_data() {
    if (std::ssize(at().epochs) >= options_.epochs) return;
    std::erase(at().datasets, checksums_.training);
    at().datasets.push_back(checksums_.training);
    at().validation = checksums_.validation;
  }

  /// Whether this is the one process that writes files and shows progress.
  bool leads() const { return team_ == nullptr || team_->rank() == 0; }
  /// Returns rank 0's value on every rank, because the ranks may see different files and have saved different ones.
  bool leader_says(bool holds) const { return team_ != nullptr ? team_->any("fit's start", leads() && holds) : holds; }
  data::Shard shard() const { return team_ != nullptr ? data::Shard{team_->rank(), team_->size()} : data::Shard(); }

  /// What must be the same on all ranks, for them to take the same steps.
  detail::Facts facts() {
    const EarlyStopping& rule = options_.early_stopping;
    return {{"the rows", std::to_string(data_.length())},
            {"the validation's rows", std::to_string(validation_.length())},
            {"epochs", std::to_string(options_.epochs)},
            {"batch_size", std::to_string(options_.batch_size)},
            {"drop_last", fmt::to_string(options_.drop_last)},
            {"shuffle", options_.shuffle.defined() ? to_string(options_.shuffle) : "none"},
            {"early_stopping", fmt::format("{} {} {} {} {}", rule.monitor, rule.patience, rule.min_delta, rule.maximise,
                                           rule.restore_best)},
            {"the steps so far", std::to_string(trainer_.steps())}};
  }

  void save() const {
    if (options_.checkpoint.empty()) return;
    if (leads()) {
      detail::require_no_divergence("fit", trainer_, options_.checkpoint, non_finite_at_start_);
      trainer_.save(options_.checkpoint, Tree(memo().extra));
    }
    memo().note_file(options_.checkpoint);
  }

  bool is_asked_to_stop() const {
    const bool is_asked = options_.stop.stop_requested();
    return team_ != nullptr ? team_->any("fit", is_asked) : is_asked;
  }

  /// Adds the result of a batch. A statistic that differs from rank to rank is left out.
  void count(detail::Means& means, StepResult result, const std::optional<Tensor>& loss_weight,
             std::int64_t rows) const {
    if (team_ != nullptr) {
      const Tree all = std::exchange(result.statistics, {});
      for (const auto& [path, value] : all.leaves()) {
        if (detail::is_shared_statistic(value)) result.statistics.set(path.empty() ? "statistic" : path, value);
      }
    }
    means.add(result, rows, loss_weight);
  }

  void validate(Epoch& epoch) const {
    detail::Means means;
    // Random batches are the same in every epoch, so that the epochs can be compared.
    const Tensor key = options_.validation_source.is_random() ? random::key(0) : Tensor();
    const Feed::Pass next = validation_.start(key, 0, shard(), device_);
    std::int64_t batches = 0;
    while (const std::optional<Feed::Batch> given = next()) {
      ++batches;
      const Tree& batch = given->own;
      const StepResult own = trainer_.evaluate(batch);
      detail::Outcome outcome{
          .loss = own.loss, .statistics = own.statistics, .loss_weight = detail::TrainerAccess::loss_weight(trainer_)};
      if (team_ != nullptr) outcome = detail::average_result(*team_, batch, std::move(outcome));
      count(means, {outcome.loss, outcome.statistics}, outcome.loss_weight, given->rows);
    }
    require_batches("validation range", batches, epoch.number);
    means.report("validation_", epoch);
  }

  bool has_stalled() {
    const std::int64_t patience = options_.early_stopping.patience;
    return patience > 0 && std::ssize(at().epochs) - std::max(at().best_epoch, unwatched_epochs_) >= patience;
  }

  /// Runs the remaining steps of the current epoch. False if a stop was requested.
  bool train() {
    if (at().batches == 0) {
      at().rows = data_.length();
      at().batch_size = options_.batch_size;
      // The step count is folded into the key, so that a second call of `fit` shuffles differently from the first.
      at().order = options_.shuffle.defined() ? random::fold_in(options_.shuffle, trainer_.steps()) : Tensor();
    } else if (at().rows != data_.length() || at().batch_size != options_.batch_size) {
      fail("fit: it resumes within an epoch of {} rows in batches of {}, but now has {} rows in batches of {}.",
           at().rows, at().batch_size, data_.length(), options_.batch_size);
    }
    const Feed::Pass next = data_.start(at().order, at().batches, shard(), device_);
    // Under mpirun only standard output is a terminal, so the progress bar goes there.
    Progress progress(
        options_.progress && leads() ? std::max<std::int64_t>(data_.count().value_or(0) - at().batches, 0) : 0,
        {.label = fmt::format("epoch {}", at().epochs.size() + 1), .output = shard().count > 1 ? stdout : stderr});
    while (const std::optional<Feed::Batch> batch = next()) {
      if (is_asked_to_stop()) return false;
      const StepResult result = trainer_.step(batch->own);
      if (!may_skip_ || std::isfinite(result.loss.item<double>()))
        count(at().means, result, detail::TrainerAccess::loss_weight(trainer_), batch->rows);
      ++at().batches;
      progress.step(result.loss);
      if (log_ && trainer_.steps() % options_.log_steps == 0)
        log_->add("step_loss", result.loss.item<double>(), trainer_.steps());
      if (options_.on_step) options_.on_step(result);
      if (options_.checkpoint_steps > 0 && trainer_.steps() % options_.checkpoint_steps == 0) save();
    }
    require_batches("range", at().batches, std::ssize(at().epochs) + 1);
    return true;
  }

  void finish_epoch() {
    Epoch epoch{std::ssize(at().epochs) + 1, {}};
    at().means.report("", epoch);
    if (epoch.metrics.empty()) epoch.metrics.emplace_back("loss", NAN);
    if (!validation_.empty()) validate(epoch);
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
    if (history_) history_->write(at().epochs);
    for (const auto& [name, value] : epoch.metrics) {
      if (log_) log_->add(name, value, trainer_.steps());
    }
    if (const auto& rule = options_.reduce_on_plateau; rule && detail::has_reached_plateau(*rule, at().epochs))
      trainer_.set_optimiser_state(detail::with_lower_rates(*rule, trainer_.optimiser_state()));
    if (options_.on_epoch) options_.on_epoch(epoch);
  }

  Trainer& trainer_;
  Feed data_;
  Feed validation_;
  const FitOptions& options_;
  detail::DataChecksums checksums_{};
  std::optional<detail::HistoryFile> history_;
  std::optional<EventLog> log_;
  Device device_ = detail::TrainerAccess::device(trainer_);
  std::set<std::string> non_finite_at_start_;
  std::int64_t unwatched_epochs_ = 0;  // the epochs that ran before early stopping was turned on
  bool may_skip_ = detail::TrainerAccess::may_skip(trainer_);
  detail::Team* team_ = detail::TrainerAccess::team(trainer_);
};

History fit_to(Trainer& trainer, const Feed& data, const FitOptions& options) {
  History history;
  detail::guarded(detail::TrainerAccess::team(trainer), [&] { history = Loop(trainer, data, options).run(); });
  return history;
}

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
  if (data.empty())
    fail(
        "fit: the data holds no tensor. Give a struct WEFT_FIELDS. For a loss that takes no batch, call "
        "Trainer::step.");
  return fit_to(trainer, {data, {}, options, options.drop_last}, options);
}

History fit(Trainer& trainer, const data::Source& batches, const FitOptions& options) {
  if (batches.empty() || batches.size() == 0) fail("fit: the Source has no batches.");
  return fit_to(trainer, {{}, batches, options, false}, options);
}

}  // namespace weft
