#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Turns work on a large batch into a loop over blocks of its rows, whose products write about `block_bytes`. A block
/// then stays in the cache from its first layer to its share of the gradients, and threads take whole blocks.
Program split_into_blocks(Program program, std::int64_t block_bytes);

}  // namespace weft::detail
