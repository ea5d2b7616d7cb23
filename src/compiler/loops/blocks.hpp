#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// Turns work on a large batch into a loop over blocks of its rows, whose products write about the Target's
/// `block_bytes`. A block then stays in the cache from its first layer to its share of the gradients, and threads take
/// whole blocks. It takes one batch at a time.
std::optional<Program> split_into_blocks(const Program& program, const Target& target);

}  // namespace weft::detail
