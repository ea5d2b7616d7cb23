#pragma once

#include "ode/stepper.hpp"

namespace weft::detail {

/// The cotangents of the start, and then of the field's captures that are `wanted`, given those of the path. `legs` is
/// what `Stepper::run` has kept. They meet the problem's tolerances.
Leaves solve_adjoint(const AdaptiveProblem& problem, const Leaves& legs, const Leaves& path_cotangents,
                     const Flags& wanted);

}  // namespace weft::detail
