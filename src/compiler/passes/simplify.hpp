#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// An equivalent Program without dead code, repeated work, or operations that change nothing. Afterwards only inputs
/// and fills can be empty, and a second call would change nothing. NaN and infinity behave as before.
Program simplify(const Program& program);

/// Per value: how often `outputs`, and the instructions that they need, use it.
std::vector<int> count_live_uses(const Program& program, std::span<const ValueId> outputs);

}  // namespace weft::detail
