#include "ir/shape_rule.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/fail.hpp"

namespace weft::detail {

namespace {

using Operands = std::span<const Spec* const>;

template <class T>
std::optional<T> provided(bool holds, T result) {
  return holds ? std::optional(std::move(result)) : std::nullopt;
}

/// Whether the shapes are equal but for the size on `axis`.
bool match_beside(const Shape& a, const Shape& b, int axis) {
  return a.rank() == b.rank() && axis >= 0 && axis < a.rank() && with_size(a, axis, b[axis]) == b;
}

/// Whether `part` is the positions of `whole` that `range` picks.
bool lies_within(const Shape& part, const Shape& whole, const SliceRange& range) {
  if (!match_beside(part, whole, range.axis)) return false;
  const auto [low, high] = std::minmax({range.start, range.start + (part[range.axis] - 1) * range.step});
  return part[range.axis] == 0 || (low >= 0 && high < whole[range.axis]);
}

std::optional<Shape> permuted(const Shape& shape, const AxisOrder& permutation) {
  Shape result;
  AxisMask seen = 0;
  for (const int source : std::span(permutation.order).first(shape.rank())) {
    seen |= axis_bit(source);
    result.push_back(source < shape.rank() ? shape[source] : 0);
  }
  return provided(seen == all_axes(shape.rank()), result);
}

std::optional<Shape> concatenated(Operands parts, int axis) {
  Shape result = parts[0]->shape;
  for (const Spec* part : parts.subspan(1)) {
    if (!match_beside(part->shape, result, axis)) return {};
    result[axis] += part->shape[axis];
  }
  return result;
}

/// The axes before those that the window slides over: see window.hpp. The lengths are the caller's choice.
bool fits_window(Op op, const Shape& first, const Shape& last, const Shape& result) {
  if (result.rank() <= kLeadingAxes || first.rank() != result.rank() || last.rank() != result.rank()) return false;
  if (!is_convolution(op)) return first[0] == result[0] && last[0] == result[0];
  const Shape& x = op == Op::conv_input ? result : first;
  const Shape& w = op == Op::conv_weight ? result : last;
  const Shape& y = op == Op::conv ? result : (op == Op::conv_input ? first : last);
  return x[0] == y[0] && x[1] == y[1] && x[1] == w[0] && y[2] == w[1] && x[2] == w[2];
}

/// For an op that is not element-wise. Empty if the operands do not fit it.
std::optional<Shape> shape_rule(Op op, Operands operands, const Attributes& attributes, const Shape& chosen) {
  const Shape& x = operands.front()->shape;
  const Shape& y = operands.back()->shape;
  if (kind_of(op) == OpKind::reduction) return reduced_shape(x, attributes.as<ReducedAxes>().axes);
  if (kind_of(op) == OpKind::window) return provided(fits_window(op, x, y, chosen), chosen);
  switch (op) {
    case Op::iota: return chosen;
    case Op::reshape: return provided(x.elements() == chosen.elements(), chosen);
    case Op::transpose: return permuted(x, attributes.as<AxisOrder>());
    case Op::broadcast: return broadcast_shapes(name_of(op), x, chosen);
    case Op::slice: return provided(lies_within(chosen, x, attributes.as<SliceRange>()), chosen);
    case Op::pad: return provided(lies_within(x, chosen, attributes.as<SliceRange>()), chosen);
    case Op::gather: return provided(match_beside(x, y, attributes.axis()), y);
    case Op::scatter_add:
    case Op::put: {
      const Shape& result = operands.size() == 3 ? y : chosen;
      return provided(x == operands[1]->shape && match_beside(x, result, attributes.axis()), result);
    }
    case Op::concat: return concatenated(operands, attributes.axis());
    case Op::matmul: {
      if (x.rank() < 2 || y.rank() < 2) return {};
      const Shape result = with_size(x, -1, y[-1]);
      return provided(with_size(result, -2, x[-1]) == y, result);
    }
    default: return x;
  }
}

/// Empty if the operands do not fit the op.
std::optional<DType> dtype_rule(Op op, Operands operands, DType chosen) {
  const DType x = operands.front()->dtype;
  const DType y = operands.back()->dtype;
  switch (op) {
    case Op::iota:
    case Op::cast: return chosen;
    case Op::composite: return x;
    case Op::real:
    case Op::imag: return provided(is_complex(x), real_dtype(x));
    case Op::make_complex: return provided(x == y && is_floating(x), result_type(x, DType::c64));
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return provided(x == y, DType::boolean);
    case Op::where: return provided(x == DType::boolean && operands[1]->dtype == y, y);
    case Op::require: return provided(x == DType::boolean && y == DType::i64, y);
    case Op::gather:
    case Op::scatter_add:
    case Op::put: return provided(operands[1]->dtype == DType::i64 && (operands.size() == 2 || x == y), x);
    case Op::matmul:
      return provided(x == y || (x == DType::f32 && is_half(y)), is_half(x) && chosen == DType::f32 ? chosen : x);
    case Op::multiply:
    case Op::mul_or_zero:
    case Op::times_slope:
    case Op::divide: return provided(x == y || real_dtype(x) == real_dtype(y), is_complex(x) ? x : y);
    default: return provided(std::ranges::count(operands, x, &Spec::dtype) == std::ssize(operands), x);
  }
}

[[noreturn]] void refuse_operands(Op op, Operands operands, std::string_view what) {
  std::vector<Spec> given;
  for (const Spec* operand : operands) given.push_back(*operand);
  fail("{}: the {} of {} do not fit it.", name_of(op), what, fmt::join(given, " and "));
}

}  // namespace

Spec result_spec(Op op, Operands operands, const Attributes& attributes, const Spec& chosen) {
  const std::optional<DType> dtype = dtype_rule(op, operands, chosen.dtype);
  if (!dtype) refuse_operands(op, operands, "dtypes");
  if (kind_of(op) == OpKind::elementwise) {
    Spec result{operands[0]->shape, *dtype};
    for (const Spec* operand : operands.subspan(1)) {
      if (operand->shape != result.shape) result.shape = broadcast_shapes(name_of(op), result.shape, operand->shape);
    }
    return result;
  }
  const std::optional<Shape> shape = shape_rule(op, operands, attributes, chosen.shape);
  if (!shape) refuse_operands(op, operands, "shapes");
  return {*shape, *dtype};
}

Layout slice_layout(Layout layout, const SliceRange& range) {
  layout.offset += range.start * layout.strides[range.axis];
  layout.strides[range.axis] *= range.step;
  return layout;
}

std::optional<Layout> view_layout(Op op, const Attributes& attributes, const Shape& from, const Layout& layout,
                                  const Shape& to) {
  switch (op) {
    case Op::reshape: return reshape_layout(from, layout, to);
    case Op::broadcast: return broadcast_layout(from, layout, to);
    case Op::slice: return slice_layout(layout, attributes.as<SliceRange>());
    case Op::transpose: {
      Layout result = layout;
      for (int axis = 0; axis < to.rank(); ++axis)
        result.strides[axis] = layout.strides[attributes.as<AxisOrder>().order[axis]];
      return result;
    }
    default: return layout;
  }
}

}  // namespace weft::detail
