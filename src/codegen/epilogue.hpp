#pragma once

// The parts of an epilogue that its product or convolution can do on its way.

#include <optional>

#include "codegen/plan.hpp"

namespace weft::detail {

/// If the epilogue's only use of the product is to add something with contiguous rows, removes that sum from it and
/// returns what was added.
std::optional<Access> take_addend(Region& epilogue);

/// Finds a result with contiguous rows that can hold the product until it is computed, and has the epilogue read the
/// product from there. Its cache misses then pass during the multiplication. If that result is the product itself, the
/// epilogue no longer stores it, and so may be left with no stores.
std::optional<Access> take_destination(Region& epilogue, bool needs_no_gaps = false);

/// Has the epilogue read the product from memory.
void load_product_from(Region& epilogue, const Access& source);

}  // namespace weft::detail
