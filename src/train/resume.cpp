#include "train/resume.hpp"

#include "io/checksum.hpp"
#include "io/contents.hpp"
#include "optim/stored_state.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::detail {

void require_same_data(const Position& position, const FitOptions& options, DataChecksums data, bool may_change) {
  const std::vector<std::int64_t>& known = position.datasets;
  const bool has_epochs_left = std::ssize(position.epochs) < options.epochs;
  if (known.empty() || (may_change && has_epochs_left)) return;
  const bool is_same = has_epochs_left ? known.back() == data.training : std::ranges::count(known, data.training) > 0;
  // With other validation data, early stopping would compare losses on different sets.
  const bool compares = position.best_epoch > 0 && options.early_stopping.patience > 0 &&
                        options.early_stopping.monitor.starts_with("validation_");
  if (is_same && (!compares || !has_epochs_left || position.validation == data.validation)) return;
  fail(
      "fit: the run that it would resume has had other {} data. To start afresh, give another checkpoint or delete the "
      "file. To go on with this data, restore the checkpoint, set `resume`, and ask for more than its {} epochs.",
      is_same ? "validation" : "training", position.epochs.size());
}

void require_resumable(const Trainer& trainer, const FitOptions& options, DataChecksums data) {
  const std::string& path = options.checkpoint;
  const Tree stored = io::load_checkpoint(path);
  // If this is not a Trainer's checkpoint, `restore` reports that later.
  if (!stored.contains("steps") || !stored.contains("optimiser") || !stored.contains("fit")) return;
  if (const auto steps = stored_value<std::int64_t>(stored, "steps"); trainer.steps() > steps) {
    fail(
        "fit: the Trainer has taken {} steps, but the checkpoint '{}' only {}. To go on from the Trainer, give another "
        "path or save it there first. To go back to the file, restore it first.",
        trainer.steps(), path, steps);
  }
  if (!stored["fit"].empty()) {
    require_same_data(naming_file("restore", path, [&] { return Position::restored(stored["fit"]); }), options, data,
                      false);
  }
  const Tree first = stored.find("first_settings").value_or(Tree());
  const Tree own = optimiser_settings(trainer.optimiser_state());
  if (first.empty()) return;
  std::string difference = settings_difference(first, own);
  if (difference.empty() && first.contains("rules") && first.value("rules") != own.value("rules")) {
    difference = fmt::format("it had {}, and this has {}", stored_value<std::string>(first, "rules"),
                             stored_value<std::string>(own, "rules"));
  } else if (settings_difference(settings_in(stored["optimiser"]), own).empty()) {
    difference.clear();
  }
  if (first.contains("batch_size") && stored.contains("fit.batch_size")) {
    const auto size = stored_value<std::int64_t>(first, "batch_size");
    if (options.batch_size != size && options.batch_size != stored_value<std::int64_t>(stored, "fit.batch_size"))
      difference = fmt::format("batch_size was {}, and is {}", size, options.batch_size);
  }
  if (difference.empty()) return;
  fail(
      "fit: the run in '{}' began with other settings than this Trainer has: {}. To start afresh, give another path or "
      "delete the file. To change the run, restore it, and then adjust the Trainer.",
      path, difference);
}

std::int64_t data_checksum(const Tree& data) {
  Checksum checksum;
  for (const Tensor& leaf : flatten(data)) {
    checksum.add(to_string(Spec{leaf.shape(), leaf.dtype()}));
    checksum.add(leaf);
  }
  return checksum.value();
}

std::set<std::string> non_finite_paths(const Tree& params, const Tree& state) {
  const Tree variables{{"params", params}, {"state", state}};
  std::set<std::string> paths;
  for (const auto& [path, leaf] : variables.leaves()) {
    if (!all_finite(leaf).item<bool>()) paths.insert(path);
  }
  return paths;
}

bool is_ahead(const std::string& path, const Trainer& trainer) {
  const Tree stored = io::load_checkpoint(path);
  return stored.contains("steps") && stored_value<std::int64_t>(stored, "steps") > trainer.steps();
}

void require_no_divergence(std::string_view caller, const Trainer& trainer, const std::string& path,
                           std::optional<std::set<std::string>> excused) {
  const std::set<std::string> found = non_finite_paths(trainer.params(), trainer.state());
  if (!found.empty() && holds_checkpoint(path)) {
    const Tree stored = io::load_checkpoint(path);
    excused = non_finite_paths(stored.find("params").value_or(Tree()), stored.find("state").value_or(Tree()));
  }
  for (const std::string& name : found) {
    if (!excused || excused->contains(name)) continue;
    fail(
        "{}: training has diverged: after {} steps, \"{}\" holds an infinity or a NaN. The checkpoint '{}' was left as "
        "it is. Lower the learning rate, clip the gradients, or use NonFinite::skip.",
        caller, trainer.steps(), name, path);
  }
}

}  // namespace weft::detail
