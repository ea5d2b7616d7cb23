#pragma once

#include "weft/train/fit.hpp"

namespace weft::detail {

/// Throws if `fit` could not follow the rule.
void check_plateau(const ReduceOnPlateau& rule, const optim::State& state);

/// Whether the rates fall after the last of these epochs. It needs no other state, so a resumed run does the same.
bool has_reached_plateau(const ReduceOnPlateau& rule, std::span<const Epoch> epochs);

optim::State with_lower_rates(const ReduceOnPlateau& rule, optim::State state);

}  // namespace weft::detail
