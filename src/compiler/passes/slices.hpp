#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Rewrites `slice(f(x))` as `f(slice(x))`, where f is element-wise and nothing else uses its result. The gradient of a
/// stencil is such a slice of a sum of pads, which then fuses into one kernel.
std::optional<Program> slice_early(const Program& program, const Target& target);

}  // namespace weft::detail
