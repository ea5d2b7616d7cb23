#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Has a loop take two steps at a time, if a large carry cannot be updated in place. In a stencil, for example, the
/// first step then writes to a temporary, and the second back to the carry. Otherwise every step would end in a copy.
std::optional<Program> pair_steps(const Program& program, const Target& target);

}  // namespace weft::detail
