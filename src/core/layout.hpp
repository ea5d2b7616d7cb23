#pragma once

#include <optional>

#include "core/shapes.hpp"
#include "weft/core/shape.hpp"

namespace weft::detail {

using Strides = Shape;

/// Where the elements of a view lie in their buffer, counted in elements.
struct Layout {
  Strides strides;
  std::int64_t offset = 0;

  bool operator==(const Layout&) const = default;
};

Strides contiguous_strides(const Shape& shape);
Strides zero_strides(int rank);
/// Whether the elements lie in row-major order without gaps.
bool is_contiguous(const Shape& shape, const Strides& strides);

Layout broadcast_layout(const Shape& from, const Layout& layout, const Shape& to);
/// Empty if no strides describe the result.
std::optional<Layout> reshape_layout(const Shape& from, const Layout& layout, const Shape& to);

}  // namespace weft::detail
