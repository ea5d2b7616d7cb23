#include "weft/ops/reduction.hpp"

#include <utility>

#include <bit>
#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/reduction/exponentials.hpp"
#include "ops/reduction/products.hpp"
#include "ops/rules.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

namespace detail {

namespace {

/// Where `x` has the value that its `max` or `min` gave.
Tensor attains(const Tensor& x, const Tensor& extreme) {
  return is_floating(x.dtype()) ? x == extreme || isnan(x) : x == extreme;
}

Tensor equal_shares(const Call& c) {
  const Tensor chosen = widened(attains(c.x, c.out).to(c.x.dtype()));
  const Tensor shares = chosen / apply(Op::sum, {chosen}, c.attributes);
  return is_half(c.x.dtype()) ? shares.to(c.x.dtype()) : shares;
}

constexpr std::array kReductionRules{
    linear(Op::sum, [](const Call& c, const Tensor& dy, std::size_t) { return broadcast_to(dy, c.x.shape()); }),
    elementwise(Op::max, equal_shares),
    elementwise(Op::min, equal_shares),
};

Tensor reduce(std::string_view caller, Op op, const Tensor& x, const Axes& axes, ReduceOptions options) {
  const AxisMask mask = resolve_axes(caller, axes, x.shape());
  const Tensor kept = mask == 0 ? detail::without_tie(x) : apply(op, {x}, ReducedAxes{mask});
  return options.keepdims ? kept : reshape(kept, without_axes(x.shape(), mask));
}

Tensor extreme(std::string_view caller, Op op, const Tensor& x, const Axes& axes, ReduceOptions options) {
  refuse_complex(caller, x.dtype());
  if (extent(x.shape(), resolve_axes(caller, axes, x.shape())) == 0) {
    fail("{}: there is no element to choose on an empty axis of the shape {}.", caller, x.shape());
  }
  return reduce(caller, op, x, axes, options);
}

Tensor position_of_extreme(std::string_view caller, Op op, const Tensor& given, std::int64_t axis,
                           ReduceOptions options) {
  const Tensor x = without_gradient(given);
  const int resolved = resolve_axis(caller, axis, x.shape());
  const Tensor found = attains(x, extreme(caller, op, x, axis, {.keepdims = true}));
  return min(where(found, positions_on(x, resolved), x.shape()[resolved]), axis, options);
}

}  // namespace

std::span<const Rule> reduction_rules() { return kReductionRules; }

}  // namespace detail

using detail::every_axis;
using detail::extreme;
using detail::Op;
using detail::position_of_extreme;
using detail::reduce;

Tensor sum(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return reduce("sum", Op::sum, detail::as_total(x), axes, options);
}

Tensor prod(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const detail::AxisMask mask = detail::resolve_axes("prod", axes, x.shape());
  const Shape kept = detail::without_axes(x.shape(), mask);
  const Tensor last = moveaxis(detail::as_total(x), detail::axes_in(mask),
                               detail::axes_in(detail::all_axes(x.rank()) & ~detail::all_axes(kept.rank())));
  const Tensor products = detail::row_products(reshape(last, {kept.elements(), detail::extent(x.shape(), mask)}));
  return reshape(products, options.keepdims ? detail::reduced_shape(x.shape(), mask) : kept);
}

Tensor count_nonzero(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return reduce("count_nonzero", Op::sum, x.to(DType::boolean).to(DType::i64), axes, options);
}

Tensor mean(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const detail::AxisMask mask = detail::resolve_axes("mean", axes, x.shape());
  const std::int64_t count = detail::extent(x.shape(), mask);
  const Tensor result = detail::rounded_once(x, [&](const Tensor& y) {
    Tensor plain = sum(y, axes, options) / count;
    if (count < 2 || !is_inexact(x.dtype()) || x.dtype() == DType::f16) return plain;
    // The total may overflow where the mean does not. Scaling first would lose small terms, so it is the second choice.
    const auto scale = static_cast<double>(std::bit_ceil<std::uint64_t>(count));
    const Tensor scaled =
        sum(detail::without_gradient(y) * (1 / scale), axes, options) / (static_cast<double>(count) / scale);
    return detail::refined(plain, where(isfinite(plain), plain, scaled));
  });
  return detail::as_composite({"mean", mask}, result, {x});
}

Tensor max(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return extreme("max", Op::max, x, axes, options);
}
Tensor min(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return extreme("min", Op::min, x, axes, options);
}

Tensor any(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return reduce("any", Op::max, x.to(DType::boolean), axes, options);
}

Tensor all(const Tensor& x, const Axes& axes, ReduceOptions options) {
  return reduce("all", Op::min, x.to(DType::boolean), axes, options);
}

Tensor logsumexp(const Tensor& x, const Axes& axes, ReduceOptions options) {
  detail::refuse_complex("logsumexp", x.dtype());
  const Tensor kept = detail::rounded_once(x, [&](const Tensor& y) {
    const detail::Exponentials parts(y, axes);
    return parts.log_total() + parts.shift;
  });
  return options.keepdims ? kept : squeeze(kept, axes);
}

Tensor argmax(const Tensor& x, std::int64_t axis, ReduceOptions options) {
  return position_of_extreme("argmax", Op::max, x, axis, options);
}

Tensor argmin(const Tensor& x, std::int64_t axis, ReduceOptions options) {
  return position_of_extreme("argmin", Op::min, x, axis, options);
}

Tensor sum(const Tensor& x) { return sum(x, every_axis(x)); }
Tensor prod(const Tensor& x) { return prod(x, every_axis(x)); }
Tensor count_nonzero(const Tensor& x) { return count_nonzero(x, every_axis(x)); }
Tensor mean(const Tensor& x) { return mean(x, every_axis(x)); }
Tensor max(const Tensor& x) { return max(x, every_axis(x)); }
Tensor min(const Tensor& x) { return min(x, every_axis(x)); }
Tensor any(const Tensor& x) { return any(x, every_axis(x)); }
Tensor all(const Tensor& x) { return all(x, every_axis(x)); }
Tensor logsumexp(const Tensor& x) { return logsumexp(x, every_axis(x)); }
Tensor argmax(const Tensor& x) { return argmax(detail::flattened(x), 0); }
Tensor argmin(const Tensor& x) { return argmin(detail::flattened(x), 0); }

Tensor add_all(const std::vector<Tensor>& terms) {
  if (terms.empty()) detail::fail("add_all: needs at least one tensor.");
  Shape shape;
  for (const Tensor& term : terms) shape = detail::broadcast_shapes("add_all", shape, term.shape());
  std::vector<Tensor> totals;
  DType dtype = DType::boolean;
  for (const Tensor& term : terms) {
    totals.push_back(detail::widened(term));
    dtype = result_type(dtype, term.dtype());
  }
  for (std::size_t gap = 1; gap < totals.size(); gap *= 2) {
    for (std::size_t i = 0; i + gap < totals.size(); i += 2 * gap) totals[i] += std::exchange(totals[i + gap], {});
  }
  return totals[0].to(dtype);
}

}  // namespace weft
