#include "core/layout.hpp"

#include <algorithm>

namespace weft::detail {

Strides contiguous_strides(const Shape& shape) {
  Strides strides = shape;
  std::int64_t stride = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride *= std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

Strides zero_strides(int rank) {
  Strides strides;
  for (int axis = 0; axis < rank; ++axis) strides.push_back(0);
  return strides;
}

bool is_contiguous(const Shape& shape, const Strides& strides) {
  std::int64_t expected = 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    if (shape[axis] != 1 && strides[axis] != expected) return shape.elements() == 0;
    expected *= shape[axis];
  }
  return true;
}

Layout broadcast_layout(const Shape& from, const Layout& layout, const Shape& to) {
  Layout result{zero_strides(to.rank()), layout.offset};
  for (int axis = -from.rank(); axis < 0; ++axis) {
    if (from[axis] != 1) result.strides[axis] = layout.strides[axis];
  }
  return result;
}

std::optional<Layout> reshape_layout(const Shape& from, const Layout& layout, const Shape& to) {
  if (is_contiguous(from, layout.strides)) return Layout{contiguous_strides(to), layout.offset};

  // From the last axis on, carve each new axis out of a run of old axes that are evenly spaced.
  const Shape sizes = without_axes(from, unit_axes(from));
  const Strides strides = without_axes(layout.strides, unit_axes(from));
  Layout result{zero_strides(to.rank()), layout.offset};
  int next = sizes.rank() - 1;
  std::int64_t run = 1;
  std::int64_t stride = 0;
  for (int axis = to.rank() - 1; axis >= 0; --axis) {
    for (; run % to[axis] != 0; run *= sizes[next--]) {
      if (run == 1) stride = strides[next];
      if (strides[next] != stride * run) return std::nullopt;
    }
    result.strides[axis] = stride;
    stride *= to[axis];
    run /= to[axis];
  }
  return result;
}

}  // namespace weft::detail
