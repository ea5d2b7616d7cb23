#pragma once
// A State as a plain Tree, for checkpoints. Rules and schedules are code, so those come from the program, and the Tree
// has only enough of them to tell that they fit.

#include "weft/optim/state.hpp"

namespace weft::detail {

Tree stored_state(const optim::State& state);

/// What the program sets, as part of `stored_state`: the hyperparameters, what their schedules give, and what is
/// frozen.
Tree settings_in(const Tree& stored);
Tree optimiser_settings(const optim::State& state);
/// The first difference between two of those, in words. Empty if there is none.
std::string settings_difference(const Tree& before, const Tree& now);

/// `like`, with the tensors and the frozen parameters of `stored`, and without the schedules that that had dropped.
optim::State restored_state(const optim::State& like, const Tree& stored);

}  // namespace weft::detail
