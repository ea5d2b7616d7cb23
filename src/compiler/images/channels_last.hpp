#pragma once

#include <optional>

#include "compiler/target.hpp"
#include "ir/program.hpp"

namespace weft::detail {

/// For a Program that only runs convolutions forwards. Each becomes a matrix product or element-wise work on an image
/// whose channels are its last axis, and the ops between them keep that layout. `is_fixed` is empty, or says which
/// values stay the same from run to run, so that rearranging them costs nothing.
std::optional<Program> put_channels_last(const Program& program, const Target& target,
                                         const std::vector<bool>& is_fixed);

}  // namespace weft::detail
