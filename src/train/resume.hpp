#pragma once
// What `fit` checks before it takes a Trainer to a checkpoint, goes on with a run, or replaces a checkpoint.

#include <set>

#include "train/position.hpp"

namespace weft::detail {

/// Stands for the shapes, dtypes and values of a dataset's tensors.
std::int64_t data_checksum(const Tree& data);

struct DataChecksums {
  std::int64_t training;
  std::int64_t validation;
};

/// Throws unless a run that is at `position` has had this data. With `may_change`, the epochs to come may have other
/// data.
void require_same_data(const Position& position, const FitOptions& options, DataChecksums data, bool may_change);

/// Throws if restoring the checkpoint would lose steps that the Trainer has taken, override the hyperparameters that
/// the program has given it, or go on with a run on other data.
void require_resumable(const Trainer& trainer, const FitOptions& options, DataChecksums data);

/// The paths of the tensors among a model's variables that hold an infinity or a NaN.
std::set<std::string> non_finite_paths(const Tree& params, const Tree& state);

/// Throws if a tensor of the Trainer is not finite, but is in the checkpoint. If there is no checkpoint yet, those at
/// `excused` may be so, or without that list all.
void require_no_divergence(std::string_view caller, const Trainer& trainer, const std::string& path,
                           std::optional<std::set<std::string>> excused);

/// Whether the checkpoint has more steps than the Trainer.
bool is_ahead(const std::string& path, const Trainer& trainer);

}  // namespace weft::detail
