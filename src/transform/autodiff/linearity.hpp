#pragma once

#include "ir/program.hpp"
#include "weft/tree/flatten.hpp"

namespace weft::detail {

/// Whether the instructions show that each output is a linear function of the flagged inputs, with no term that is
/// free of them. Host ops and functions with custom rules are taken to be linear.
bool is_linear_in(const Program& program, const Flags& inputs);

}  // namespace weft::detail
