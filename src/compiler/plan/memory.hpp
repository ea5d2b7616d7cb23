#pragma once

#include "compiler/compile.hpp"

namespace weft::detail {

/// Moves the temporaries, whose slots follow the arena's, into the arena. Two share memory only if one is dead before
/// the kernel that first writes the other. Also works out which earlier kernels each kernel must wait for.
void plan_memory(const std::vector<std::int64_t>& temporaries, const Target& target, Plan& plan);

}  // namespace weft::detail
