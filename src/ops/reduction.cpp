#include "weft/ops/reduction.hpp"

#include <numeric>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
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
  const Tensor chosen = attains(c.x, c.out).to(c.x.dtype());
  return chosen / apply(Op::sum, c.out.shape(), c.x.dtype(), {chosen}, c.attributes);
}

constexpr std::array kRules{
    linear(Op::sum, [](const Call& c, const Tensor& dy, std::size_t) { return broadcast_to(dy, c.x.shape()); }),
    elementwise(Op::max, equal_shares),
    elementwise(Op::min, equal_shares),
};

Axes every_axis(const Tensor& x) {
  std::vector<int> axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Tensor reduce(std::string_view caller, Op op, const Tensor& x, const Axes& axes, ReduceOptions options) {
  const AxisMask mask = resolve_axes(caller, axes, x.shape());
  const Tensor kept = mask == 0 ? x : apply(op, reduced_shape(x.shape(), mask), x.dtype(), {x}, {.axes = mask});
  return options.keepdims ? kept : reshape(kept, without_axes(x.shape(), mask));
}

Tensor extreme(std::string_view caller, Op op, const Tensor& x, const Axes& axes, ReduceOptions options) {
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
  const Tensor positions = iota(reduced_shape(x.shape(), ~axis_bit(resolved)), DType::i64, x);
  return min(where(found, positions, x.shape()[resolved]), axis, options);
}

}  // namespace

std::span<const Rule> reduction_rules() { return kRules; }

Tensor exponent_shift(const Tensor& x, const Axes& axes) {
  const Tensor largest = reduce("logsumexp", Op::max, without_gradient(x), axes, {.keepdims = true});
  return where(isfinite(largest), largest, 0);
}

}  // namespace detail

using detail::every_axis;
using detail::extreme;
using detail::Op;
using detail::position_of_extreme;
using detail::reduce;

Tensor sum(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const DType integer = is_unsigned_integer(x.dtype()) ? DType::u64 : DType::i64;
  return reduce("sum", Op::sum, is_floating(x.dtype()) ? x : x.to(integer), axes, options);
}

Tensor mean(const Tensor& x, const Axes& axes, ReduceOptions options) {
  const std::int64_t count = detail::extent(x.shape(), detail::resolve_axes("mean", axes, x.shape()));
  return sum(detail::as_floating(x), axes, options) / count;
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
  const Tensor real = detail::as_floating(x);
  const Tensor shift = detail::exponent_shift(real, axes);
  const Tensor kept = log(sum(exp(real - shift), axes, {.keepdims = true})) + shift;
  return options.keepdims ? kept : squeeze(kept, axes);
}

Tensor argmax(const Tensor& x, std::int64_t axis, ReduceOptions options) {
  return position_of_extreme("argmax", Op::max, x, axis, options);
}

Tensor argmin(const Tensor& x, std::int64_t axis, ReduceOptions options) {
  return position_of_extreme("argmin", Op::min, x, axis, options);
}

Tensor sum(const Tensor& x) { return sum(x, every_axis(x)); }
Tensor mean(const Tensor& x) { return mean(x, every_axis(x)); }
Tensor max(const Tensor& x) { return max(x, every_axis(x)); }
Tensor min(const Tensor& x) { return min(x, every_axis(x)); }
Tensor any(const Tensor& x) { return any(x, every_axis(x)); }
Tensor all(const Tensor& x) { return all(x, every_axis(x)); }
Tensor logsumexp(const Tensor& x) { return logsumexp(x, every_axis(x)); }
Tensor argmax(const Tensor& x) { return argmax(reshape(x, {x.size()}), 0); }
Tensor argmin(const Tensor& x) { return argmin(reshape(x, {x.size()}), 0); }

}  // namespace weft
