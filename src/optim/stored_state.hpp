#pragma once
// A State as a plain Tree, for checkpoints. Rules and schedules are code, so those come from the program, and the Tree
// has only enough of them to tell that they fit.

#include "weft/optim/state.hpp"

namespace weft::detail {

Tree stored_state(const optim::State& state);

/// `like`, with the tensors and the frozen parameters of `stored`, and without the schedules that that had dropped.
optim::State restored_state(const optim::State& like, const Tree& stored);

}  // namespace weft::detail
