#include "weft/select/sets.hpp"

#include "core/fail.hpp"
#include "ops/arrangement/order.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/cumulative.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/reduction.hpp"

namespace weft {

namespace {

/// The positions at which the vector `holds` is true.
Tensor positions_where(std::string_view caller, const Tensor& holds, std::optional<std::int64_t> bound) {
  if (!bound && !detail::node_of(holds).has_data()) {
    detail::fail(
        "{}: the result's length depends on values, which are not known while a function is traced. Give a bound, as "
        "in nonzero(x, 100), or keep the shape and use where.",
        caller);
  }
  const Tensor found = count_nonzero(holds);
  const std::int64_t length = bound ? *bound : found.item<std::int64_t>();
  if (length < 0) detail::fail("{}: the bound is {}, but must not be negative.", caller, length);
  detail::check_shape(caller, {length});
  const detail::Check check{"{0} elements were found, which is more than the bound of {1}.", length};
  const Tensor checked = detail::apply(detail::Op::require, {found <= length, found}, check);
  // What is not found goes to a spare place at the end.
  const Tensor ranks = cumulative_sum(holds);
  const Tensor places = where(holds && ranks <= checked, ranks - 1, length);
  return slice(put(zeros({length + 1}, DType::i64), places, detail::positions_on(holds, 0)), 0, 0, length);
}

UniqueAll find_unique(std::string_view caller, const Tensor& x, std::optional<std::int64_t> bound) {
  detail::refuse_complex(caller, x.dtype());
  const Tensor flat = detail::flattened(x);
  if (x.size() == 0) {
    const Tensor none = positions_where(caller, zeros({0}, DType::boolean), bound);
    return {zeros(none.shape(), x.dtype()), none, zeros(x.shape(), DType::i64), none};
  }
  if (bound == 0) detail::fail("{}: the bound is 0, but the shape {} has a value.", caller, x.shape());
  const Tensor order = detail::order_along(caller, flat, 0, x.size(), {.descending = false});
  const Tensor sorted = take(detail::without_gradient(flat), order);
  const Tensor is_first = concat({ones({1}, DType::boolean), slice(sorted, 0, 1, x.size()) != slice(sorted, 0, 0, -1)});
  const Tensor starts = positions_where(caller, is_first, bound);
  // With too small a bound, the check in `starts` is the error to report.
  const Tensor groups = minimum(cumulative_sum(is_first) - 1, starts.size());
  const Tensor counts = slice(scatter_add(zeros({starts.size() + 1}, DType::i64), groups, 1), 0, 0, starts.size());
  const Tensor indices = where(counts > 0, take(order, starts), 0);
  // This always holds. It keeps the check in a compiled function that uses only the counts or the inverse.
  const Tensor is_checked = starts[0] == 0;
  return {where(counts > 0, take(flat, indices), false), indices,
          reshape(put(zeros_like(order), order, where(is_checked, groups, 0)), x.shape()),
          where(is_checked, counts, 0)};
}

}  // namespace

std::vector<Tensor> nonzero(const Tensor& x, std::optional<std::int64_t> bound) {
  if (x.rank() == 0) detail::fail("nonzero: a tensor of rank 0 has no positions. Give it an axis with expand_dims.");
  Tensor rest = positions_where("nonzero", detail::flattened(x.to(DType::boolean)), bound);
  std::vector<Tensor> positions(x.rank());
  for (int axis = x.rank() - 1; axis > 0; --axis) {
    const std::int64_t size = std::max<std::int64_t>(x.shape()[axis], 1);
    positions[axis] = remainder(rest, size);
    rest = floor_divide(rest, size);
  }
  positions[0] = rest;
  return positions;
}

UniqueAll unique_all(const Tensor& x, std::optional<std::int64_t> bound) { return find_unique("unique_all", x, bound); }

Tensor unique_values(const Tensor& x, std::optional<std::int64_t> bound) {
  return find_unique("unique_values", x, bound).values;
}

std::pair<Tensor, Tensor> unique_counts(const Tensor& x, std::optional<std::int64_t> bound) {
  const UniqueAll all = find_unique("unique_counts", x, bound);
  return {all.values, all.counts};
}

std::pair<Tensor, Tensor> unique_inverse(const Tensor& x, std::optional<std::int64_t> bound) {
  const UniqueAll all = find_unique("unique_inverse", x, bound);
  return {all.values, all.inverse_indices};
}

}  // namespace weft
