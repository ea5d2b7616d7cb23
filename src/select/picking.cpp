#include "select/picking.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/select/sets.hpp"

namespace weft::detail {

namespace {

const Tensor* mask_in(const AnyIndex& index) {
  const Tensor* tensor = std::get_if<Tensor>(&index);
  return tensor != nullptr && tensor->dtype() == DType::boolean ? tensor : nullptr;
}

int axes_taken_by(const AnyIndex& index) {
  if (const Tensor* mask = mask_in(index)) return mask->rank();
  return std::holds_alternative<EllipsisIndex>(index) || std::holds_alternative<NewAxisIndex>(index) ? 0 : 1;
}

/// With one index for each axis, and a tensor of positions for each axis of a mask. The Ellipsis stays, and whole
/// slices follow it.
std::vector<AnyIndex> spelt_out(const Tensor& x, std::vector<AnyIndex> indices) {
  const auto is_ellipsis = [](const AnyIndex& index) { return std::holds_alternative<EllipsisIndex>(index); };
  const auto ellipses = std::ranges::count_if(indices, is_ellipsis);
  if (ellipses > 1) fail("Indexing: there are {} Ellipses, but only one is allowed.", ellipses);
  if (ellipses == 0) indices.emplace_back(Ellipsis);
  int taken = 0;
  for (const AnyIndex& index : indices) taken += axes_taken_by(index);
  if (taken > x.rank())
    fail("Indexing: the indices take {} axes, but the shape {} has {}.", taken, x.shape(), x.rank());

  std::vector<AnyIndex> all;
  int axis = 0;
  for (const AnyIndex& index : indices) {
    if (const Tensor* mask = mask_in(index)) {
      if (mask->rank() == 0 || !std::equal(mask->shape().begin(), mask->shape().end(), x.shape().begin() + axis))
        fail("Indexing: a mask of shape {} does not fit the shape {} from axis {} on.", mask->shape(), x.shape(), axis);
      if (!node_of(*mask).has_data()) {
        fail(
            "Indexing: the mask is traced, so the number of elements that it picks is not known. Keep the shape and "
            "use where, or index by nonzero(mask, bound).");
      }
      std::ranges::copy(nonzero(*mask), std::back_inserter(all));
    } else {
      all.push_back(index);
    }
    const int skipped = is_ellipsis(index) ? x.rank() - taken : 0;
    all.insert(all.end(), skipped, Slice{});
    axis += axes_taken_by(index) + skipped;
  }
  return all;
}

}  // namespace

Picking::Picking(const Tensor& x, const std::vector<AnyIndex>& indices) : x_(x) {
  int runs = 0;  // of neighbouring integers and tensors
  bool is_in_run = false;
  for (const AnyIndex& index : spelt_out(x, indices)) {
    const bool picks = std::holds_alternative<std::int64_t>(index) || std::holds_alternative<Tensor>(index);
    if (picks && !is_in_run) tensor_place_ = ++runs == 1 ? shape_.rank() : 0;
    is_in_run = picks;
    if (std::holds_alternative<NewAxisIndex>(index)) shape_.push_back(1);
    if (axes_taken_by(index) == 0) continue;
    Axis& axis = axes_.emplace_back(axis_for(index));
    if (axis.positions.defined()) {
      tensor_axes_.push_back(static_cast<int>(axes_.size()) - 1);
      tensor_shape_ = broadcast_shapes("Indexing: the index tensors", tensor_shape_, axis.positions.shape());
    } else if (!picks) {
      axis.place = shape_.rank();
      shape_.push_back(axis.count);
    }
  }
  shape_ = splice(shape_, tensor_place_, 0, tensor_shape_);
  check_shape("Indexing", shape_);
  for (Axis& axis : axes_) {
    if (axis.place >= tensor_place_) *axis.place += tensor_shape_.rank();
  }
}

Picking::Axis Picking::axis_for(const AnyIndex& index) const {
  const std::int64_t size = x_.shape()[std::ssize(axes_)];
  if (const auto* position = std::get_if<std::int64_t>(&index)) {
    if (*position < -size || *position >= size)
      fail("Indexing: the index {} is out of range for axis {} of the shape {}.", *position, axes_.size(), x_.shape());
    return {*position < 0 ? *position + size : *position};
  }
  if (const auto* positions = std::get_if<Tensor>(&index)) {
    if (!is_integer(positions->dtype()))
      fail("Indexing: an index must be integer or bool, but is {}.", positions->spec());
    if (size == 0 && positions->size() > 0) fail("Indexing: every index is out of range for an axis of size 0.");
    return {.count = size,
            .positions = require_in_range(positions->to(DType::i64), is_signed_integer(positions->dtype()) ? -size : 0,
                                          size, "Indexing: the index {0} is out of range for an axis of size {1}.")};
  }
  const auto& [start, stop, step] = std::get<Slice>(index);
  const std::int64_t low = -size - 1;
  const auto [range, count] =
      resolve_slice("Slice", size, start.value_or(step > 0 ? low : size), stop.value_or(step > 0 ? size : low), step);
  return {range.start, range.step, count};
}

bool Picking::keeps_order() const {
  const auto comes_later = [&](const Axis& other) { return other.place >= tensor_place_; };
  return std::none_of(axes_.begin(), axes_.begin() + tensor_axes_[0], comes_later);
}

Tensor Picking::read() const {
  if (tensor_axes_.size() > 1) return take(flattened(x_), flat_positions());
  Tensor part = without_tie(x_);
  for (int axis = 0; axis < x_.rank(); ++axis) {
    const Axis& own = axes_[axis];
    if (own.count == x_.shape()[axis] && own.step == 1) continue;
    part = apply(Op::slice, with_size(part.shape(), axis, own.count), part.dtype(), {part},
                 SliceRange{axis, own.start, own.step});
  }
  if (!tensor_axes_.empty()) {
    const int axis = tensor_axes_[0];
    part = take(part, flattened(axes_[axis].positions), axis);
    if (!keeps_order()) part = moveaxis(part, axis, 0);
  }
  return reshape(part, shape_);
}

Tensor Picking::flat_positions() const {
  const Strides strides = contiguous_strides(x_.shape());
  const Shape single = reduced_shape(shape_, all_axes(shape_.rank()));
  std::int64_t first = 0;
  for (int axis = 0; axis < x_.rank(); ++axis) first += axes_[axis].start * strides[axis];
  Tensor flat = full({}, first);
  for (int axis = 0; axis < x_.rank(); ++axis) {
    const auto& [start, step, count, positions, place] = axes_[axis];
    if (place) flat = flat + iota(with_size(single, *place, count), DType::i64, x_) * (step * strides[axis]);
    if (!positions.defined()) continue;
    const int last = tensor_place_ + tensor_shape_.rank();
    flat = flat + reshape(positions, splice(single, last - positions.rank(), positions.rank(), positions.shape())) *
                      strides[axis];
  }
  return broadcast_to(flat, shape_);
}

}  // namespace weft::detail
