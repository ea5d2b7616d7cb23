#pragma once
// The checks that `fit` makes before it restores a checkpoint, continues a run, or overwrites a checkpoint.

#include <set>

#include "train/position.hpp"

namespace weft::detail {

/// A checksum of the shapes, dtypes and values of a dataset's tensors.
std::int64_t data_checksum(const Tree& data);

struct DataChecksums {
  std::int64_t training;
  std::int64_t validation;
};

/// Throws unless the run at `position` was trained on this data. With `may_change`, the remaining epochs may use other
/// data.
void require_same_data(const Position& position, const FitOptions& options, DataChecksums data, bool may_change);

/// Throws if restoring the checkpoint would lose steps that the Trainer has taken, override the hyperparameters that
/// the program has given it, or go on with a run on other data.
void require_resumable(const Trainer& trainer, const FitOptions& options, DataChecksums data);

/// The paths of the tensors among a model's variables that hold an infinity or a NaN.
std::set<std::string> non_finite_paths(const Tree& params, const Tree& state);

/// Throws if a tensor of the Trainer has an infinity or a NaN, but is finite in the checkpoint at `path`. If there is
/// no checkpoint yet, only the paths in `excused` may be non-finite, or any if that list is absent.
void require_no_divergence(std::string_view caller, const Trainer& trainer, const std::string& path,
                           std::optional<std::set<std::string>> excused);

/// Whether the checkpoint has more steps than the Trainer.
bool is_ahead(const std::string& path, const Trainer& trainer);

}  // namespace weft::detail
