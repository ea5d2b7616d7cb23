#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Drops the results, carries and operands of loops that no output depends on, at every depth.
Program prune_loops(const Program& program);

}  // namespace weft::detail
