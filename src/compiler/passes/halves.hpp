#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Lets each product whose operands were both widened from one half type read them as they are. Its result stays
/// float32, so this comes after every pass that takes a product's operands to have its dtype.
std::optional<Program> multiply_halves(const Program& program, const Target& target);

}  // namespace weft::detail
