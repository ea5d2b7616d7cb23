#include "codegen/region.hpp"

#include <algorithm>
#include <bit>

namespace weft::detail {

std::vector<Strides*> all_strides(Region& region) {
  std::vector<Strides*> strides;
  for (Step& step : region.steps) {
    if (step.op == Op::input || step.op == Op::gather || step.op == Op::iota) strides.push_back(&step.access.strides);
  }
  for (Store& store : region.stores) strides.push_back(&store.access.strides);
  return strides;
}

Region coalesced(Region region) {
  const std::vector<Strides*> strides = all_strides(region);
  Shape domain;
  AxisMask axes = 0;
  AxisMask dropped = unit_axes(region.domain);
  AxisMask cut = 0;
  for (const Box& box : region.boxes) {
    for (const Bound& bound : box) cut |= axis_bit(bound.axis);
  }
  int outer = -1;
  for (int axis = 0; axis < region.domain.rank(); ++axis) {
    const std::int64_t size = region.domain[axis];
    if (size == 1) continue;
    const auto is_even = [&](const Strides* walk) { return (*walk)[outer] == (*walk)[axis] * size; };
    if (outer >= 0 && !has_axis(cut, outer) && !has_axis(cut, axis) &&
        has_axis(region.axes, outer) == has_axis(region.axes, axis) && std::ranges::all_of(strides, is_even)) {
      domain[-1] *= size;
      dropped |= axis_bit(outer);
    } else {
      if (has_axis(region.axes, axis)) axes |= axis_bit(domain.rank());
      domain.push_back(size);
    }
    outer = axis;
  }
  for (Strides* walk : strides) *walk = without_axes(*walk, dropped);
  for (Box& box : region.boxes) {
    for (Bound& bound : box) bound.axis -= std::popcount(dropped & all_axes(bound.axis));
  }
  region.domain = domain;
  region.axes = axes;
  return region;
}

std::optional<Region> reshaped(Region region, const Shape& domain) {
  for (Strides* walk : all_strides(region)) {
    const std::optional<Layout> layout = reshape_layout(region.domain, {*walk}, domain);
    if (!layout) return std::nullopt;
    *walk = layout->strides;
  }
  region.domain = domain;
  return region;
}

}  // namespace weft::detail
