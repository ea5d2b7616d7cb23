#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Puts the work on a batch of small examples inside a loop over the examples, in which one GPU thread takes each. A
/// whole simulation, with its loops and its checks, then runs as one kernel. Small work without a batch gets one
/// thread.
std::optional<Program> give_examples_threads(const Program& program, const Target& target);

}  // namespace weft::detail
