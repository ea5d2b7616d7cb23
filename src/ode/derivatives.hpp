#pragma once

#include "ode/stepper.hpp"

namespace weft::detail {

/// The leaves of the solution at each time. They have derivatives of every order in the start and in the field's
/// captures, which all meet the tolerances. The times are constants.
Leaves differentiable_path(const AdaptiveProblem& problem);

}  // namespace weft::detail
