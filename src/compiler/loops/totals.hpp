#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Where a loop only adds products and sums to a carry, as it does for a weight's gradient, it stacks their operands
/// instead, and one large product or sum follows it.
Program sum_after_loops(Program program);

}  // namespace weft::detail
