#pragma once

#include "compiler/compile.hpp"

namespace weft::detail {

/// Puts each loop of small steps inside a resident loop over blocks of the rows of its batch. A block then takes all
/// its steps without waiting for another, so a GPU runs the whole in one kernel. If the rows do not stay apart, there
/// is one block.
Program make_loops_resident(Program program, const Target& target);

}  // namespace weft::detail
