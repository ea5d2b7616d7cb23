#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Rewrites `x + scatter_add(updates, indices)` as one scatter that starts from x. If nothing needs x afterwards, that
/// can work in place, and so costs what it touches.
std::optional<Program> scatter_into_sums(const Program& program, const Target& target);

}  // namespace weft::detail
