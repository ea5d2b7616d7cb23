#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Writes a power with a small constant exponent, whole or half, as products and a root.
std::optional<Program> expand_powers(const Program& program, const Target& target);

}  // namespace weft::detail
