#pragma once

#include <string>

#include "codegen/plan.hpp"

namespace weft::detail {

/// Each kernel with its steps, a line each. `i0` is the position on axis 0, and `v2` the value of step 2.
std::string to_text(const Plan& plan);

}  // namespace weft::detail
