#pragma once
// Data-parallel training: the steps that a Trainer adds when a Team of ranks shares the work.

#include "optim/team.hpp"
#include "train/tasks.hpp"

namespace weft::detail {

/// Checks that all ranks have the same model, and gives them the values of rank 0.
Carry start_together(Team& team, const Carry& carry);

/// Hashes of the values that the user last set on a Trainer. Ranks compare them to detect a change made on only some.
struct Stamps {
  void note(const Tree& new_params);
  /// Hashes only the optimiser's hyperparameters and counts, because `adjust` may be called at every step.
  void note(const optim::State& new_optimiser);
  std::size_t both() const { return params * 31 + optimiser; }

  std::size_t params = 0;
  std::size_t optimiser = 0;
};

/// Returns the state with different random keys on each rank. Rank 0 keeps its keys.
Tree with_own_keys(const Team& team, const Tree& state);

/// Replaces the trained gradients, the loss, the scalar statistics and the state that has moved by their means over
/// the ranks. `batch` is empty if all ranks count the same. The loss's weight becomes the total of the ranks' weights.
void average_step(Team& team, const Carry& before, const Tree& batch, Outcome& outcome, Tree& state);

/// The same for the loss, its weight and the statistics alone.
Outcome average_result(Team& team, const Tree& batch, Outcome outcome);

/// The weight that the objective returns among its statistics, if any: the denominator of its means.
std::optional<Tensor> batch_weight(const Tree& statistics);

/// Whether `average_step` and `average_result` average this statistic over the ranks.
inline bool is_shared_statistic(const Tensor& value) { return value.rank() == 0 && is_floating(value.dtype()); }

}  // namespace weft::detail
