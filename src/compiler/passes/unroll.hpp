#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Replaces a value that has small axes by its *parts*, one for each position on those axes. A [1000, 3] becomes three
/// vectors, and a [3, 3] nine scalars. Slices, stacks and transposes then only choose among parts, and small products
/// and sums become arithmetic. All of that fuses into one kernel, with the long axes in the lanes.
std::optional<Program> unroll_small_axes(const Program& program, const Target& target);

}  // namespace weft::detail
