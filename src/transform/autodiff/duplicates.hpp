#pragma once

#include "tensor/walk.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

/// Where a traced function computes one value several times, points all edges of its `active` graph to the first copy.
///
/// The compiler merges such copies too, but only after each has been given a backward pass of its own, and those
/// differ. Copies are common, since `grad(f)(x)` and `jvp(f, x, v)` each compute `f(x)` again.
void merge_duplicates(const Scope& scope, const Leaves& outputs, Subgraph& active);

}  // namespace weft::detail
