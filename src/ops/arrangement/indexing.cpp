#include "weft/ops/indexing.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "platform/call_site.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft {

namespace detail {

namespace {

/// Whether no later update on `axis` has the same index. `size` is that of the axis which they index.
Tensor is_last_update(const Tensor& indices, int axis, std::int64_t size) {
  const Tensor place = positions_on(indices, axis);
  if (place.size() > 16 || indices.rank() == kMaxRank) {
    const Tensor writers = full(with_size(indices.shape(), axis, size), -1, DType::i64);
    const Tensor places = broadcast_to(place, indices.shape());
    return apply(Op::gather, {apply(Op::put, {places, indices, writers}, OneAxis{axis}), indices}, OneAxis{axis}) ==
           place;
  }
  // For a few updates, comparing all pairs costs less than a table as long as the axis.
  const auto pairs = [&](const Tensor& x) { return std::pair{expand_dims(x, axis + 1), expand_dims(x, axis)}; };
  const auto [own, other] = pairs(indices);
  const auto [own_place, other_place] = pairs(broadcast_to(place, indices.shape()));
  return !any(own == other && own_place < other_place, axis + 1);
}

Tensor pull_back_put(const Call& c, const Tensor& dy, std::size_t input) {
  const Tensor& indices = c.inputs[1];
  const int axis = c.attributes.axis();
  if (input == 2) return apply(Op::put, {zeros(c.x.shape(), dy.dtype()), indices, dy}, c.attributes);
  const Tensor taken = apply(Op::gather, {dy, indices}, c.attributes);
  return indices.shape()[axis] == 1 ? taken : where(is_last_update(indices, axis, dy.shape()[axis]), taken, 0);
}

// clang-format off
constexpr std::array kIndexingRules{
    linear(Op::gather,      [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::scatter_add, c.x.shape(), dy.dtype(), {beside(dy, c.x.device()), c.y}, c.attributes);
    }),
    linear(Op::scatter_add, [](const Call& c, const Tensor& dy, std::size_t) {
      return apply(Op::gather, {dy, c.y}, c.attributes);
    }),
    linear(Op::put,         pull_back_put),
};
// clang-format on

/// An op's name, and its message for a bad index. Plans keep a pointer to that, so it must be a literal.
struct Caller {
  std::string_view name;
  const char* out_of_range;
};
#define WEFT_CALLER(name) detail::Caller{name, name ": the index {0} is out of range for an axis of size {1}."}

/// Some elements of a tensor, picked along one axis.
class Selection {
 public:
  /// The same positions in every line along the axis.
  static Selection of_slices(Caller caller, const Tensor& x, const Tensor& indices, std::int64_t axis) {
    const int resolved = resolve_axis(caller.name, axis, x.shape());
    const Shape line = reduced_shape(with_size(x.shape(), resolved, indices.size()), ~axis_bit(resolved));
    return {caller, x, reshape(indices, line), resolved, splice(x.shape(), resolved, 1, indices.shape())};
  }

  /// Positions of its own for each line.
  static Selection of_elements(Caller caller, const Tensor& x, const Tensor& indices, std::int64_t axis) {
    const int resolved = resolve_axis(caller.name, axis, x.shape());
    if (indices.rank() != x.rank()) {
      fail("{}: the indices have shape {}, but need as many axes as {}.", caller.name, indices.shape(), x.shape());
    }
    const Shape picked = broadcast_shapes(caller.name, with_size(x.shape(), resolved, 1), indices.shape());
    return {caller, broadcast_to(x, with_size(picked, resolved, x.shape()[resolved])), indices, resolved, picked};
  }

  Tensor read() const { return reshape(gather(x_, indices_), picked_); }

  Tensor add(const Operand& updates) const {
    const Tensor values = aligned(updates);
    if (values.dtype() == DType::boolean) fail("{}: bool is not a number. Convert it with Tensor::to.", caller_);
    return x_ + totals(values);
  }

  Tensor overwrite(const Operand& updates) const {
    const Tensor values = aligned(updates);
    if (indices_.size() == 0) return x_.to(values.dtype());
    return apply(Op::put, {values, broadcast_to(indices_, values.shape()), promoted(x_, values.dtype())},
                 OneAxis{axis_});
  }

 private:
  Selection(Caller caller, Tensor x, const Tensor& indices, int axis, const Shape& picked)
      : caller_(caller.name), x_(std::move(x)), axis_(axis), picked_(picked) {
    const std::int64_t size = x_.shape()[axis];
    check_shape(caller_, picked);
    if (!is_integer(indices.dtype())) fail("{}: the indices must be integers, but are {}.", caller_, indices.dtype());
    if (size == 0 && indices.size() > 0) fail("{}: every index is out of range for an axis of size 0.", caller_);
    const std::int64_t lowest = is_signed_integer(indices.dtype()) ? -size : 0;
    indices_ = require_in_range(indices.to(DType::i64), lowest, size, caller.out_of_range);
  }

  Tensor gather(const Tensor& source, const Tensor& positions) const {
    const Shape shape = with_size(source.shape(), axis_, positions.shape()[axis_]);
    return apply(Op::gather, {source, broadcast_to(positions, shape)}, OneAxis{axis_});
  }

  /// For each position on the axis, the sum of the `values` whose index it is.
  Tensor totals(const Tensor& values) const {
    return apply(Op::scatter_add, with_size(values.shape(), axis_, x_.shape()[axis_]), values.dtype(),
                 {beside(values, x_.device()), broadcast_to(indices_, values.shape())}, OneAxis{axis_});
  }

  /// One value per picked element, with the rank of `x` and the dtype of the result.
  Tensor aligned(const Operand& updates) const {
    const Tensor values = updates.tensor() != nullptr
                              ? promoted(*updates.tensor(), result_type(x_.dtype(), updates.tensor()->dtype()))
                              : number_beside(caller_, updates, x_);
    if (broadcast_shapes(caller_, values.shape(), picked_) != picked_) {
      fail("{}: the updates have shape {}, but the indices pick the shape {}.", caller_, values.shape(), picked_);
    }
    return reshape(broadcast_to(values, picked_), with_size(x_.shape(), axis_, indices_.shape()[axis_]));
  }

  std::string_view caller_;
  Tensor x_;
  Tensor indices_;  // in range, with the rank of `x_`; off the axis they broadcast to it
  int axis_;
  Shape picked_;  // as the user sees it
};

}  // namespace

std::span<const Rule> indexing_rules() { return kIndexingRules; }

Tensor required(const Tensor& holds, const Tensor& value, Check check) {
  // An eager op throws at once, where a debugger can see it.
  if (!node_of(holds).has_data()) check.site = current_call_site();
  return apply(Op::require, {holds, value}, check);
}

Tensor require_in_range(const Tensor& values, std::int64_t low, std::int64_t high, const char* message) {
  const Tensor in_range = values >= low && values < high;
  const Tensor wrapped = low < 0 ? where(in_range && values < 0, values + high, values) : values;
  return detail::required(in_range, wrapped, Check{message, high});
}

}  // namespace detail

using detail::Selection;

Tensor take(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  return Selection::of_slices(WEFT_CALLER("take"), x, indices, axis).read();
}

Tensor take_along_axis(const Tensor& x, const Tensor& indices, std::int64_t axis) {
  return Selection::of_elements(WEFT_CALLER("take_along_axis"), x, indices, axis).read();
}

Tensor put(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis) {
  return Selection::of_slices(WEFT_CALLER("put"), x, indices, axis).overwrite(updates);
}

Tensor put_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis) {
  return Selection::of_elements(WEFT_CALLER("put_along_axis"), x, indices, axis).overwrite(updates);
}

Tensor scatter_add(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis) {
  return Selection::of_slices(WEFT_CALLER("scatter_add"), x, indices, axis).add(updates);
}

Tensor scatter_add_along_axis(const Tensor& x, const Tensor& indices, const Operand& updates, std::int64_t axis) {
  return Selection::of_elements(WEFT_CALLER("scatter_add_along_axis"), x, indices, axis).add(updates);
}

Tensor one_hot(const Tensor& labels, std::int64_t classes, std::optional<DType> dtype) {
  if (!is_integer(labels.dtype())) detail::fail("one_hot: the labels must be integers, but are {}.", labels.spec());
  detail::check_shape("one_hot", detail::splice(labels.shape(), labels.rank(), 0, {classes}));
  const Tensor checked = detail::require_in_range(labels.to(DType::i64), 0, classes,
                                                  "one_hot: the label {0} is out of range for {1} classes.");
  return detail::in_dtype(expand_dims(checked, -1) == detail::iota({classes}, DType::i64, labels), dtype);
}

}  // namespace weft
