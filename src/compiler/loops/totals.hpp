#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Where a loop only adds products and sums to a carry, as it does for a weight's gradient, it stacks their operands
/// instead, and one large product or sum follows it.
/// That pays only where a step is costly to start, which is where loops become resident.
std::optional<Program> sum_after_loops(const Program& program, const Target& target);

}  // namespace weft::detail
