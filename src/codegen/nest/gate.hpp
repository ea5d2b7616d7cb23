#pragma once

// The gradient of `min`, `max` or `where` is 0 for all that was not chosen, and then so is everything that follows from
// it. A *gate* is such a cotangent. Where it is 0 in a whole vector, the terms that it makes need not be computed.

#include <span>

#include "codegen/plan.hpp"

namespace weft::detail {

/// A step that a mask has made 0 in places, and where it is 0, so are all of `terms`. It is -1 if there is none.
int find_gate(const Region& region, std::span<const int> terms);

}  // namespace weft::detail
