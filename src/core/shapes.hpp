#pragma once

// The arithmetic and the checks on shapes that ops share. `caller` names the op in error messages.

#include <string_view>

#include "weft/core/dtype.hpp"
#include "weft/core/shape.hpp"

namespace weft::detail {

/// A set of axes: bit i is axis i.
using AxisMask = std::uint32_t;

constexpr AxisMask axis_bit(int axis) { return AxisMask{1} << axis; }
constexpr AxisMask all_axes(int rank) { return axis_bit(rank) - 1; }
constexpr bool has_axis(AxisMask axes, int axis) { return (axes & axis_bit(axis)) != 0; }
constexpr std::int64_t ceil_div(std::int64_t a, std::int64_t b) { return (a + b - 1) / b; }
constexpr std::int64_t round_up(std::int64_t a, std::int64_t multiple) { return ceil_div(a, multiple) * multiple; }

/// Refuses negative sizes, and shapes whose bytes could overflow 64 bits.
void check_shape(std::string_view caller, const Shape& shape);

/// An axis in [0, rank).
int resolve_axis(std::string_view caller, std::int64_t axis, const Shape& shape);
AxisMask resolve_axes(std::string_view caller, const Axes& axes, const Shape& shape);

Shape broadcast_shapes(std::string_view caller, const Shape& a, const Shape& b);

/// `shape` with size 1 on `axes`.
Shape reduced_shape(Shape shape, AxisMask axes);
Shape without_axes(const Shape& shape, AxisMask axes);
/// The product of the sizes on `axes`.
std::int64_t extent(const Shape& shape, AxisMask axes);
/// The axes of size 1.
AxisMask unit_axes(const Shape& shape);
Shape with_size(Shape shape, int axis, std::int64_t size);
/// `shape` with the axes of `inserted` in place of the `count` axes from `first` on.
Shape splice(const Shape& shape, int first, int count, const Shape& inserted);

}  // namespace weft::detail
