#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Rewrites a loop that accumulates `total += matmul(a, b)`, as a weight's gradient does, so that it stacks `a` and `b`
/// and one large product follows the loop. An accumulated `sum` is treated in the same way. This pays only where
/// starting a kernel is costly, so it runs only for Targets that have resident loops.
std::optional<Program> sum_after_loops(const Program& program, const Target& target);

}  // namespace weft::detail
