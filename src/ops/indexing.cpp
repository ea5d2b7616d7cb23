#include "weft/ops/indexing.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

namespace detail {

namespace {

// clang-format off
constexpr std::array kRules{
    linear(Op::gather,      [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::scatter_add, c.x.shape(), dy.dtype(), {beside(dy, c.x.device()), c.y}, c.attributes);
    }),
    linear(Op::scatter_add, [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::gather, c.x.shape(), dy.dtype(), {dy, c.y}, c.attributes);
    }),
};
// clang-format on

Tensor checked_indices(std::string_view caller, const Tensor& indices, std::int64_t size, const char* message) {
  if (!is_integer(indices.dtype())) fail("{}: the indices must be integers, but are {}.", caller, indices.spec());
  if (size == 0 && indices.size() > 0) fail("{}: every index is out of range for an axis of size 0.", caller);
  return require_in_range(indices.to(DType::i64), is_signed_integer(indices.dtype()) ? -size : 0, size, message);
}

}  // namespace

std::span<const Rule> indexing_rules() { return kRules; }

Tensor require_in_range(const Tensor& values, std::int64_t low, std::int64_t high, const char* message) {
  const Tensor in_range = values >= low && values < high;
  const Tensor wrapped = low < 0 ? where(in_range && values < 0, values + high, values) : values;
  return apply(Op::require, values.shape(), DType::i64, {in_range, wrapped}, {.start = high, .message = message});
}

}  // namespace detail

using detail::Op;

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const int resolved = detail::resolve_axis("take", axis, x.shape());
  const Tensor checked = detail::checked_indices("take", indices, x.shape()[resolved],
                                                 "take: the index {0} is out of range for an axis of size {1}.");
  const Shape shape = detail::with_size(x.shape(), resolved, indices.size());
  const Tensor spread =
      broadcast_to(reshape(checked, detail::reduced_shape(shape, ~detail::axis_bit(resolved))), shape);
  const Tensor taken = detail::apply(Op::gather, shape, x.dtype(), {x, spread}, {.axis = resolved});
  return reshape(taken, detail::splice(x.shape(), resolved, 1, indices.shape()));
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  const int resolved = detail::resolve_axis("take_along_axis", axis, x.shape());
  if (indices.rank() != x.rank()) {
    detail::fail("take_along_axis: the indices have shape {}, but need as many axes as {}.", indices.shape(),
                 x.shape());
  }
  const std::int64_t size = x.shape()[resolved];
  const Shape shape =
      detail::broadcast_shapes("take_along_axis", detail::with_size(x.shape(), resolved, 1), indices.shape());
  const Tensor checked = detail::checked_indices(
      "take_along_axis", indices, size, "take_along_axis: the index {0} is out of range for an axis of size {1}.");
  return detail::apply(Op::gather, shape, x.dtype(),
                       {broadcast_to(x, detail::with_size(shape, resolved, size)), broadcast_to(checked, shape)},
                       {.axis = resolved});
}

}  // namespace weft
