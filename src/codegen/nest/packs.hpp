#pragma once

// A Region of a single point has no axis to fill the lanes. But it often does the same to several values, such as the
// sine of each joint's angle. Such steps form a *pack*, which is computed as one vector. Compilers call this SLP.

#include "codegen/plan.hpp"

namespace weft::detail {

struct Packs {
  /// The steps of each, one per lane. None depends on another, and no two packs depend on each other.
  std::vector<std::vector<int>> members;
  /// Per step: the pack that it is in, or -1. Empty if there are none.
  std::vector<int> pack_of;
};

Packs find_packs(const Region& region, int most_lanes);

}  // namespace weft::detail
