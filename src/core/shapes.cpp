#include "core/shapes.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace weft::detail {

void check_shape(std::string_view caller, const Shape& shape) {
  constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;
  std::int64_t elements = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("{}: the shape {} has a negative size.", caller, shape);
    if (__builtin_mul_overflow(elements, std::max<std::int64_t>(size, 1), &elements) || elements > kMaxElements) {
      fail("{}: the shape {} has more than 2^56 elements.", caller, shape);
    }
  }
}

int resolve_axis(std::string_view caller, std::int64_t axis, const Shape& shape) {
  if (axis < -shape.rank() || axis >= shape.rank()) {
    fail("{}: there is no axis {} in the shape {}.", caller, axis, shape);
  }
  return static_cast<int>(axis < 0 ? axis + shape.rank() : axis);
}

AxisMask resolve_axes(std::string_view caller, const Axes& axes, const Shape& shape) {
  AxisMask mask = 0;
  for (const std::int64_t given : axes) {
    const int axis = resolve_axis(caller, given, shape);
    if (has_axis(mask, axis)) fail("{}: axis {} of the shape {} is named twice.", caller, axis, shape);
    mask |= axis_bit(axis);
  }
  return mask;
}

Shape broadcast_shapes(std::string_view caller, const Shape& a, const Shape& b) {
  if (a == b || b.empty()) return a;
  Shape result = a.rank() >= b.rank() ? a : b;
  for (int axis = -std::min(a.rank(), b.rank()); axis < 0; ++axis) {
    if (a[axis] != b[axis] && a[axis] != 1 && b[axis] != 1) {
      fail("{}: the shapes {} and {} do not broadcast. Counted from the last axis, sizes must be equal or 1.", caller,
           a, b);
    }
    result[axis] = a[axis] == 1 ? b[axis] : a[axis];
  }
  check_shape(caller, result);
  return result;
}

Shape reduced_shape(Shape shape, AxisMask axes) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (has_axis(axes, axis)) shape[axis] = 1;
  }
  return shape;
}

Shape without_axes(const Shape& shape, AxisMask axes) {
  Shape result;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (!has_axis(axes, axis)) result.push_back(shape[axis]);
  }
  return result;
}

std::int64_t extent(const Shape& shape, AxisMask axes) { return reduced_shape(shape, ~axes).elements(); }

AxisMask unit_axes(const Shape& shape) {
  AxisMask axes = 0;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) axes |= axis_bit(axis);
  }
  return axes;
}

Shape with_size(Shape shape, int axis, std::int64_t size) {
  shape[axis] = size;
  return shape;
}

Shape splice(const Shape& shape, int first, int count, const Shape& inserted) {
  Shape result;
  for (int axis = 0; axis < first; ++axis) result.push_back(shape[axis]);
  for (const std::int64_t size : inserted) result.push_back(size);
  for (int axis = first + count; axis < shape.rank(); ++axis) result.push_back(shape[axis]);
  return result;
}

}  // namespace weft::detail
