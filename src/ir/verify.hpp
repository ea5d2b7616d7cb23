#pragma once

#include <string_view>

#include "ir/program.hpp"

namespace weft::detail {

/// Throws unless each instruction follows its operands, and has the shape and the dtype that its op gives for them. The
/// bodies of loops are checked too. `maker` names the pass that made the Program, for the message.
void verify(const Program& program, std::string_view maker);

}  // namespace weft::detail
