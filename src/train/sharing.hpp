#pragma once
// What changes in training when a Team shares it.

#include "optim/team.hpp"
#include "train/tasks.hpp"

namespace weft::detail {

/// Checks that all ranks have the same model, and gives them the values of rank 0.
Carry start_together(Team& team, const Carry& carry);

/// Hashes of the values that were last given to a Trainer from outside, by which ranks notice if only some were.
struct Stamps {
  void note(const Tree& new_params);
  /// Only its hyperparameters and counts, since `adjust` may be called at every step.
  void note(const optim::State& new_optimiser);
  std::size_t both() const { return params * 31 + optimiser; }

  std::size_t params = 0;
  std::size_t optimiser = 0;
};

/// The state with random keys that differ from every other rank's. Those of rank 0 stay.
Tree with_own_keys(const Team& team, const Tree& state);

/// Replaces the trained gradients, the loss, the scalar statistics and the state that has moved by their means over
/// the ranks. `batch` is empty if all ranks count the same. The loss's weight becomes the total of the ranks' weights.
void average_step(Team& team, const Carry& before, const Tree& batch, Outcome& outcome, Tree& state);

/// The same for the loss, its weight and the statistics alone.
Outcome average_result(Team& team, const Tree& batch, Outcome outcome);

/// What the objective says that its loss and statistics are means over, if it does.
std::optional<Tensor> batch_weight(const Tree& statistics);

/// Whether it is among what those average.
inline bool is_shared_statistic(const Tensor& value) { return value.rank() == 0 && is_floating(value.dtype()); }

}  // namespace weft::detail
