#pragma once

// Whether a Region is fit for generated code, and the form in which the generator takes it.

#include "codegen/plan.hpp"

namespace weft::detail {

/// The rounding error of a longer sum in float32 would show.
inline constexpr std::int64_t kLongestFloat32Sum = 256;

/// Whether machine code can be generated for every step.
bool can_generate(const Region& region);
/// Whether that code calls a scalar function for each element.
bool has_calls(const Region& region);

/// With at least one axis. If its reductions are not of whole, short rows, they have become totals: see Step::reduced.
Region normalised(Region region);
/// The most terms that the code adds to one float32 total, one after the other.
std::int64_t longest_float32_sum(const Region& region, int vector_bytes);

}  // namespace weft::detail
