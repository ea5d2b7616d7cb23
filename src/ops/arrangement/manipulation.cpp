#include "weft/ops/manipulation.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/rules.hpp"

namespace weft {

namespace detail {

namespace {

Tensor transpose_of_transpose(const Call& c, const Tensor& dy, std::size_t /*input*/) {
  AxisOrder inverse;
  for (int axis = 0; axis < dy.rank(); ++axis)
    inverse.order[c.attributes.as<AxisOrder>().order[axis]] = static_cast<std::uint8_t>(axis);
  return apply(Op::transpose, {dy}, inverse);
}

Tensor transpose_of_concat(const Call& c, const Tensor& dy, std::size_t input) {
  const int axis = c.attributes.axis();
  std::int64_t start = 0;
  for (const Tensor& part : c.inputs.first(input)) start += part.shape()[axis];
  return slice(dy, axis, start, start + c.inputs[input].shape()[axis]);
}

// clang-format off
constexpr std::array kManipulationRules{
    linear(Op::identity,  [](const Call&, const Tensor& dy, std::size_t) { return dy; }),
    linear(Op::barrier,   [](const Call&, const Tensor& dy, std::size_t) { return dy; }),
    linear(Op::composite, [](const Call&, const Tensor& dy, std::size_t) { return dy; }),
    linear(Op::reshape,   [](const Call& c, const Tensor& dy, std::size_t) { return reshape(dy, c.x.shape()); }),
    linear(Op::broadcast, [](const Call& c, const Tensor& dy, std::size_t) { return sum_to(dy, c.x.shape()); }),
    linear(Op::transfer,  [](const Call& c, const Tensor& dy, std::size_t) {
      // A filled tensor may join a trace on a GPU, and its cotangent cannot leave.
      return node_of(c.x).value.is_filled() && !node_of(dy).has_data() ? dy : dy.to(c.x.device());
    }),
    linear(Op::transpose, transpose_of_transpose),
    linear(Op::concat,    transpose_of_concat),
    linear(Op::slice,     [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::pad, c.x.shape(), dy.dtype(), {beside(dy, c.x.device())}, c.attributes);
    }),
    linear(Op::pad,       [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::slice, c.x.shape(), dy.dtype(), {dy}, c.attributes);
    }),
};
// clang-format on

void require_place_for_axis(std::string_view caller, const Tensor& x, std::int64_t axis, std::int64_t new_axes = 1) {
  if (axis < -x.rank() - new_axes || axis >= x.rank() + new_axes) {
    fail("{}: the shape {} has no place for an axis {}.", caller, x.shape(), axis);
  }
}

}  // namespace

std::span<const Rule> manipulation_rules() { return kManipulationRules; }

}  // namespace detail

using detail::apply;
using detail::fail;
using detail::Op;
using detail::require_place_for_axis;

Tensor reshape(const Tensor& x, const Shape& shape) {
  Shape result = shape;
  auto* const unknown = std::ranges::find(result, -1);
  if (unknown != result.end()) *unknown = 1;
  if (std::ranges::find(result, -1) != result.end()) fail("reshape: only one size in {} may be -1.", shape);
  detail::check_shape("reshape", result);
  const bool is_ambiguous = unknown != result.end() && result.elements() == 0;
  if (unknown != result.end() && !is_ambiguous) *unknown = x.size() / result.elements();
  if (is_ambiguous || result.elements() != x.size()) {
    fail("reshape: the shape {} has {} elements, which do not make the shape {}.", x.shape(), x.size(), shape);
  }
  return result == x.shape() ? detail::without_tie(x) : apply(Op::reshape, result, x.dtype(), {x});
}

Tensor transpose(const Tensor& x) {
  if (x.rank() < 2) return detail::without_tie(x);
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  std::swap(order[x.rank() - 1], order[x.rank() - 2]);
  return permute_dims(x, order);
}

Tensor matrix_transpose(const Tensor& x) {
  if (x.rank() < 2) fail("matrix_transpose: the shape {} needs at least two axes.", x.shape());
  return transpose(x);
}

Tensor permute_dims(const Tensor& x, const Axes& order) {
  if (detail::resolve_axes("permute_dims", order, x.shape()) != detail::all_axes(x.rank())) {
    fail("permute_dims: the order has {} axes, but must name all of those in the shape {}.", order.size(), x.shape());
  }
  detail::AxisOrder resolved;
  std::ranges::transform(order, resolved.order.begin(), [&](std::int64_t axis) {
    return static_cast<std::uint8_t>(detail::resolve_axis("permute_dims", axis, x.shape()));
  });
  return apply(Op::transpose, {x}, resolved);
}

Tensor moveaxis(const Tensor& x, const Axes& source, const Axes& destination) {
  if (source.size() != destination.size()) {
    fail("moveaxis: there are {} axes to move but {} places to move them to.", source.size(), destination.size());
  }
  const detail::AxisMask moved = detail::resolve_axes("moveaxis", source, x.shape());
  const detail::AxisMask taken = detail::resolve_axes("moveaxis", destination, x.shape());
  const std::vector<int> others = detail::axes_in(detail::all_axes(x.rank()) & ~moved);
  std::vector<std::int64_t> order(x.rank());
  for (int place = 0, next = 0; place < x.rank(); ++place) {
    if (!detail::has_axis(taken, place)) order[place] = others[next++];
  }
  for (std::size_t i = 0; i < source.size(); ++i) {
    order[detail::resolve_axis("moveaxis", destination.begin()[i], x.shape())] = source.begin()[i];
  }
  return permute_dims(x, order);
}

Tensor flip(const Tensor& x) { return flip(x, detail::every_axis(x)); }

Tensor flip(const Tensor& x, const Axes& axes) {
  Tensor flipped = detail::without_tie(x);
  for (const int axis : detail::axes_in(detail::resolve_axes("flip", axes, x.shape()))) {
    flipped = slice(flipped, axis, -1, -x.shape()[axis] - 1, -1);
  }
  return flipped;
}

Tensor broadcast_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return detail::without_tie(x);
  detail::check_shape("broadcast_to", shape);
  if (detail::broadcast_shapes("broadcast_to", x.shape(), shape) != shape) {
    fail("broadcast_to: the shape {} cannot be broadcast to {}.", x.shape(), shape);
  }
  return apply(Op::broadcast, shape, x.dtype(), {x});
}

Shape broadcast_shapes(const std::vector<Shape>& shapes) {
  Shape common;
  for (const Shape& shape : shapes) {
    detail::check_shape("broadcast_shapes", shape);
    common = detail::broadcast_shapes("broadcast_shapes", common, shape);
  }
  return common;
}

std::vector<Tensor> broadcast_arrays(const std::vector<Tensor>& arrays) {
  Shape common;
  for (const Tensor& x : arrays) common = detail::broadcast_shapes("broadcast_arrays", common, x.shape());
  std::vector<Tensor> results = arrays;
  for (Tensor& x : results) x = broadcast_to(x, common);
  return results;
}

Tensor expand_dims(const Tensor& x, const Axes& axes) {
  Shape shape = x.shape();
  for (const std::int64_t axis : axes) {
    require_place_for_axis("expand_dims", x, axis, std::ssize(axes));
    shape.push_back(1);
  }
  const detail::AxisMask inserted = detail::resolve_axes("expand_dims", axes, shape);
  for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
    shape[axis] = detail::has_axis(inserted, axis) ? 1 : x.shape()[next++];
  }
  return reshape(x, shape);
}

Tensor squeeze(const Tensor& x, const Axes& axes) {
  for (const std::int64_t axis : axes) {
    if (x.shape()[detail::resolve_axis("squeeze", axis, x.shape())] != 1) {
      fail("squeeze: axis {} of the shape {} does not have size 1.", axis, x.shape());
    }
  }
  return reshape(x, detail::without_axes(x.shape(), detail::resolve_axes("squeeze", axes, x.shape())));
}

std::pair<detail::SliceRange, std::int64_t> detail::resolve_slice(std::string_view caller, std::int64_t length,
                                                                  std::int64_t start, std::int64_t stop,
                                                                  std::int64_t step) {
  if (step == 0) fail("{}: the step must not be 0.", caller);
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const auto clip = [&](std::int64_t bound) {
    return std::clamp(bound < 0 ? bound + length : bound, lowest, length + lowest);
  };
  step = std::clamp(step, -length - 1, length + 1);
  start = clip(start);
  const std::int64_t distance = step > 0 ? clip(stop) - start : start - clip(stop);
  const std::int64_t count = distance > 0 ? ceil_div(distance, std::abs(step)) : 0;
  return {{0, count > 0 ? start : 0, count > 1 ? step : 1}, count};
}

Tensor slice(const Tensor& x, std::int64_t axis, std::int64_t start, std::int64_t stop, std::int64_t step) {
  const int resolved = detail::resolve_axis("slice", axis, x.shape());
  auto [range, count] = detail::resolve_slice("slice", x.shape()[resolved], start, stop, step);
  range.axis = resolved;
  return apply(Op::slice, detail::with_size(x.shape(), resolved, count), x.dtype(), {x}, range);
}

std::vector<Tensor> meshgrid(const std::vector<Tensor>& coordinates, MeshgridOptions options) {
  const int rank = static_cast<int>(coordinates.size());
  const bool swaps = options.indexing == Indexing::xy && rank > 1;
  std::vector<Tensor> lines = coordinates;
  for (int i = 0; i < rank; ++i) {
    if (lines[i].rank() != 1)
      fail("meshgrid: the coordinates must have one axis, but have shape {}.", lines[i].shape());
    lines[i] = reshape(lines[i], detail::with_size(std::vector(rank, 1), swaps && i < 2 ? 1 - i : i, lines[i].size()));
  }
  return broadcast_arrays(lines);
}

Tensor concat(const std::vector<Tensor>& parts, std::int64_t axis) {
  if (parts.empty()) fail("concat: needs at least one tensor.");
  const int resolved = detail::resolve_axis("concat", axis, parts[0].shape());
  Shape shape = detail::with_size(parts[0].shape(), resolved, 0);
  DType dtype = parts[0].dtype();
  for (const Tensor& part : parts) {
    if (part.rank() != shape.rank() || detail::with_size(part.shape(), resolved, shape[resolved]) != shape) {
      fail("concat: the shapes {} and {} must be equal except on axis {}.", parts[0].shape(), part.shape(), axis);
    }
    shape[resolved] += part.shape()[resolved];
    detail::check_shape("concat", shape);
    dtype = result_type(dtype, part.dtype());
  }
  std::vector<Tensor> converted;
  converted.reserve(parts.size());
  const bool is_chosen = std::ranges::any_of(
      parts, [](const Tensor& part) { return is_inexact(part.dtype()) && !detail::has_default_precision(part); });
  for (const Tensor& part : parts)
    converted.push_back((is_chosen ? detail::promoted : detail::by_default)(part, dtype));
  return apply(Op::concat, converted, detail::OneAxis{resolved});
}

Tensor stack(const std::vector<Tensor>& parts, std::int64_t axis) {
  if (parts.empty()) fail("stack: needs at least one tensor.");
  require_place_for_axis("stack", parts[0], axis);
  std::vector<Tensor> expanded;
  for (const Tensor& part : parts) {
    if (part.shape() != parts[0].shape())
      fail("stack: the shapes {} and {} must be equal.", parts[0].shape(), part.shape());
    expanded.push_back(expand_dims(part, axis));
  }
  return concat(expanded, axis);
}

}  // namespace weft
