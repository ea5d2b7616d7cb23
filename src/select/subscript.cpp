#include "weft/select/subscript.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "select/combine_at.hpp"
#include "select/picking.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

namespace {

using detail::Picking;
using Combine = Tensor (*)(const Operand&, const Operand&);

/// One value for each picked element, in the dtype of the result.
Tensor values_for(const Picking& picking, const Tensor& x, const Operand& given) {
  const Tensor values = given.tensor() != nullptr
                            ? detail::promoted(*given.tensor(), result_type(x.dtype(), given.tensor()->dtype()))
                            : detail::number_beside("Tensor::at", given, x);
  if (detail::broadcast_shapes("Tensor::at", values.shape(), picking.shape()) != picking.shape())
    detail::fail("Tensor::at: the values have shape {}, but the indices pick the shape {}.", values.shape(),
                 picking.shape());
  return broadcast_to(values, picking.shape());
}

/// Whether a pass over the whole tensor costs less than a position for each picked element.
bool is_large_box(const Picking& picking, const Tensor& x) {
  return picking.tensor_axes().empty() && 4 * picking.shape().elements() >= x.size();
}

/// `values` in their places, with zeros around them.
Tensor spread_over(const Picking& picking, const Tensor& x, const Tensor& values) {
  Shape box;
  for (const Picking::Axis& axis : picking.axes()) box.push_back(axis.count);
  Tensor padded = reshape(values, box);
  // The positions keep a filled value from being padded at once, into a constant as large as `x`.
  if (detail::node_of(padded).value.is_filled()) padded = where(detail::iota({}, DType::i32, x) == 0, padded, padded);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Picking::Axis& own = picking.axes()[axis];
    if (own.count == x.shape()[axis] && own.step == 1) continue;
    padded = detail::apply(detail::Op::pad, detail::with_size(padded.shape(), axis, x.shape()[axis]), padded.dtype(),
                           {padded}, detail::SliceRange{axis, own.start, own.step});
  }
  return padded;
}

Tensor is_picked(const Picking& picking, const Tensor& x) {
  Tensor inside = scalar(true);
  for (int axis = 0; axis < x.rank(); ++axis) {
    const Picking::Axis& own = picking.axes()[axis];
    if (own.count == x.shape()[axis]) continue;
    const std::int64_t last = own.start + (own.count - 1) * own.step;
    const Tensor positions = detail::positions_on(x, axis);
    inside = inside && positions >= std::min(own.start, last) && positions <= std::max(own.start, last);
    if (std::abs(own.step) > 1) inside = inside && remainder(positions - own.start, std::abs(own.step)) == 0;
  }
  return inside;
}

/// `update(x, positions, values, axis)`, where `update` is like `put`.
Tensor scattered(const Picking& picking, const Tensor& x, const Tensor& values, decltype(&put) update) {
  const auto is_whole = [&](int axis) {
    return picking.axes()[axis].count == x.shape()[axis] && picking.axes()[axis].step == 1;
  };
  bool takes_slices = picking.tensor_axes().size() == 1 && picking.keeps_order();
  for (int axis = 0; axis < x.rank(); ++axis) takes_slices = takes_slices && is_whole(axis);
  if (takes_slices) {
    const int axis = picking.tensor_axes()[0];
    const Tensor& positions = picking.axes()[axis].positions;
    if (detail::splice(x.shape(), axis, 1, positions.shape()) == picking.shape())
      return update(x, positions, values, axis);
  }
  return reshape(update(detail::flattened(x), picking.flat_positions(), values, 0), x.shape());
}

Tensor overwritten(const Picking& picking, const Tensor& x, const Tensor& values) {
  if (picking.shape().elements() == 0) return detail::promoted(x, values.dtype());
  if (is_large_box(picking, x)) return where(is_picked(picking, x), spread_over(picking, x, values), x);
  return scattered(picking, x, values, put);
}

/// `combine` is null to overwrite.
Tensor updated(const Tensor& x, const std::vector<detail::AnyIndex>& indices, const Operand& given, Combine combine) {
  // One value under one mask needs no positions, so the mask may be traced.
  const Tensor* mask = indices.size() == 1 ? std::get_if<Tensor>(indices.data()) : nullptr;
  if (mask != nullptr && mask->dtype() == DType::boolean && mask->shape() == x.shape() &&
      (given.tensor() == nullptr || given.tensor()->rank() == 0)) {
    return combine == nullptr ? where(*mask, given, x) : where(*mask, combine(x, given), x);
  }
  const Picking picking(x, indices);
  const Tensor values = values_for(picking, x, given);
  if (combine == nullptr) return overwritten(picking, x, values);
  if (!picking.may_repeat()) return overwritten(picking, x, combine(picking.read(), values));
  if (combine == Combine(add)) return scattered(picking, x, values, scatter_add);
  const Tensor flat = detail::promoted(detail::flattened(x), values.dtype());
  return reshape(
      detail::combine_at(combine, flat, detail::flattened(picking.flat_positions()), detail::flattened(values)),
      x.shape());
}

/// The positions of a window on `axis`.
Tensor window_positions(std::string_view caller, const Tensor& x, int axis, const Tensor& start, std::int64_t size) {
  const std::int64_t length = x.shape()[axis];
  if (start.size() != 1 || !is_integer(start.dtype()))
    detail::fail("{}: the start must be one integer, but is {}.", caller, start.spec());
  if (size < 0 || size > length)
    detail::fail("{}: a window of {} does not fit axis {} of the shape {}.", caller, size, axis, x.shape());
  const Tensor given = reshape(start, {}).to(DType::i64);
  const Tensor first = is_signed_integer(start.dtype()) ? where(given < 0, given + length, given) : given;
  const Tensor fits = first >= 0 && first <= length - size;
  const detail::Check check{"A dynamic slice starts at {0}, but leaves its axis unless it starts from 0 to {1}.",
                            length - size};
  return detail::apply(detail::Op::require, {fits, where(fits, first, given)}, check) +
         detail::iota({size}, DType::i64, x);
}

}  // namespace

Tensor Selected::get() const { return Picking(x_, indices_).read(); }
Tensor Selected::set(const Operand& values) const { return updated(x_, indices_, values, nullptr); }
Tensor Selected::add(const Operand& values) const { return updated(x_, indices_, values, weft::add); }
Tensor Selected::multiply(const Operand& values) const { return updated(x_, indices_, values, weft::multiply); }
Tensor Selected::min(const Operand& values) const { return updated(x_, indices_, values, minimum); }
Tensor Selected::max(const Operand& values) const { return updated(x_, indices_, values, maximum); }

Tensor dynamic_slice(const Tensor& x, std::int64_t axis, const Tensor& start, std::int64_t size) {
  const int resolved = detail::resolve_axis("dynamic_slice", axis, x.shape());
  return take(x, window_positions("dynamic_slice", x, resolved, start, size), resolved);
}

Tensor dynamic_update_slice(const Tensor& x, std::int64_t axis, const Tensor& start, const Tensor& window) {
  constexpr std::string_view kName = "dynamic_update_slice";
  const int resolved = detail::resolve_axis(kName, axis, x.shape());
  if (window.rank() != x.rank() || detail::with_size(window.shape(), resolved, x.shape()[resolved]) != x.shape())
    detail::fail("{}: the shapes {} and {} must be equal except on axis {}.", kName, x.shape(), window.shape(), axis);
  return put(x, window_positions(kName, x, resolved, start, window.shape()[resolved]), window, resolved);
}

}  // namespace weft
