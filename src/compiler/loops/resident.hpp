#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Puts each loop of small steps inside a resident loop over blocks of the rows of its batch. A block then takes all
/// its steps without waiting for another, so a GPU runs the whole in one kernel. If the rows do not stay apart, there
/// is one block.
std::optional<Program> make_loops_resident(const Program& program, const Target& target);

}  // namespace weft::detail
