#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Rewrites the loops of a simplified Program, and returns it simplified. Loops that take the same steps become one,
/// what nothing uses is dropped, and what is the same at every step is computed once, unless it can fail.
Program optimise_loops(Program program);

/// Returns a matrix in the layout in which a product reads its right operand fastest, copying it if necessary: with
/// contiguous rows, or with contiguous columns if it has at most four.
ValueId add_right_operand(Program& program, ValueId matrix);

}  // namespace weft::detail
