#include "weft/ops/cumulative.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft {

namespace {

using detail::fail;
using detail::with_size;

using Combine = Tensor (*)(const Operand&, const Operand&);

/// Every prefix of `axis`, combined. The prefixes of neighbouring pairs are those that end on an odd position, and one
/// more element gives the rest. So the work is linear, and the depth and the rounding error are logarithmic.
Tensor prefixes(Combine combine, const Tensor& x, int axis) {
  const std::int64_t length = x.shape()[axis];
  if (length < 2) return detail::without_tie(x);
  const std::int64_t pairs = length / 2;
  const Tensor odd = prefixes(combine, combine(slice(x, axis, 0, -1, 2), slice(x, axis, 1, length, 2)), axis);
  const Tensor later_even = combine(slice(odd, axis, 0, (length - 1) / 2), slice(x, axis, 2, length, 2));
  const Tensor even = concat({slice(x, axis, 0, 1), later_even}, axis);
  const Tensor paired =
      reshape(stack({slice(even, axis, 0, pairs), odd}, axis + 1), with_size(x.shape(), axis, 2 * pairs));
  return length % 2 == 0 ? paired : concat({paired, slice(even, axis, pairs, length)}, axis);
}

Tensor accumulate(std::string_view caller, Combine combine, int initial, const Tensor& x, std::int64_t axis,
                  CumulativeOptions options) {
  const int resolved = detail::resolve_axis(caller, axis, x.shape());
  const Tensor terms = detail::as_total(x);
  Tensor totals = prefixes(combine, detail::widened(terms), resolved).to(terms.dtype());
  if (!options.include_initial) return totals;
  return concat({full(with_size(x.shape(), resolved, 1), initial, totals.dtype()), totals}, resolved);
}

int only_axis(std::string_view caller, const Tensor& x) {
  if (x.rank() != 1) fail("{}: the shape {} is not a vector's, so name the axis.", caller, x.shape());
  return 0;
}

}  // namespace

Tensor cumulative_sum(const Tensor& x) { return cumulative_sum(x, only_axis("cumulative_sum", x)); }
Tensor cumulative_sum(const Tensor& x, std::int64_t axis, CumulativeOptions options) {
  return accumulate("cumulative_sum", add, 0, x, axis, options);
}

Tensor cumulative_prod(const Tensor& x) { return cumulative_prod(x, only_axis("cumulative_prod", x)); }
Tensor cumulative_prod(const Tensor& x, std::int64_t axis, CumulativeOptions options) {
  return accumulate("cumulative_prod", multiply, 1, x, axis, options);
}

Tensor diff(const Tensor& x, std::int64_t axis, const DiffOptions& options) {
  const int resolved = detail::resolve_axis("diff", axis, x.shape());
  if (options.n < 0) fail("diff: n is {}, but must not be negative.", options.n);
  std::vector<Tensor> parts;
  for (const Tensor& part : {options.prepend, x, options.append}) {
    if (!part.defined()) continue;
    if (part.rank() != x.rank() || with_size(part.shape(), resolved, x.shape()[resolved]) != x.shape()) {
      fail("diff: the shapes {} and {} must be equal except on axis {}.", x.shape(), part.shape(), axis);
    }
    parts.push_back(part);
  }
  Tensor result = parts.size() == 1 ? detail::without_tie(x) : concat(parts, resolved);
  for (std::int64_t round = 0; round < options.n && result.shape()[resolved] > 0; ++round) {
    const Tensor later = slice(result, resolved, 1, result.shape()[resolved]);
    const Tensor earlier = slice(result, resolved, 0, -1);
    result = result.dtype() == DType::boolean ? later != earlier : later - earlier;
  }
  return result;
}

}  // namespace weft
