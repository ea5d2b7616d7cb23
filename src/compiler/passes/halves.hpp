#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Lets each product whose operands were widened from a half type read them as they are, as far as the Target can. Its
/// result stays float32, so this comes after every pass that takes a product's operands to have its dtype.
std::optional<Program> multiply_halves(const Program& program, const Target& target);

/// The cast that a product can do itself while it reads its right operand, or -1.
ValueId cast_of_weights(const Program& program, const Instruction& instruction, const Target& target);

}  // namespace weft::detail
