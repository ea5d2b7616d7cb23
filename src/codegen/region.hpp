#pragma once

// Changes to the domain of a Region that keep what it computes.

#include <optional>

#include "codegen/plan.hpp"

namespace weft::detail {

/// The strides of every load, store and iota.
std::vector<Strides*> all_strides(Region& region);

/// Drops axes of size 1, and joins neighbours that every access walks evenly, so that loops are few and long.
Region coalesced(Region region);

/// A Region without reductions, over another shape with the same points. Empty if some access has no strides for that.
std::optional<Region> reshaped(Region region, const Shape& domain);

}  // namespace weft::detail
