#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Gives each CPU thread a share of a batch's rows for all the steps of a loop, such as a recurrent layer's, whose
/// kernels are too small to be shared one by one. The threads then meet once, and not after every kernel.
std::optional<Program> share_loops(const Program& program, const Target& target);

}  // namespace weft::detail
