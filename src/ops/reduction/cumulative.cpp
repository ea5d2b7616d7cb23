#include "weft/ops/cumulative.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/reduction/products.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft {

namespace {

using detail::fail;
using detail::with_size;

Tensor accumulate(std::string_view caller, Tensor (*running)(const Tensor&, int), int initial, const Tensor& x,
                  std::int64_t axis, CumulativeOptions options) {
  const int resolved = detail::resolve_axis(caller, axis, x.shape());
  Tensor totals = running(detail::as_total(x), resolved);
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
  return accumulate("cumulative_sum", detail::running_sums, 0, x, axis, options);
}

Tensor cumulative_prod(const Tensor& x) { return cumulative_prod(x, only_axis("cumulative_prod", x)); }
Tensor cumulative_prod(const Tensor& x, std::int64_t axis, CumulativeOptions options) {
  return accumulate("cumulative_prod", detail::running_products, 1, x, axis, options);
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
  const DType dtype = result.dtype();
  result = detail::widened(result);
  for (std::int64_t round = 0; round < options.n && result.shape()[resolved] > 0; ++round) {
    const Tensor later = slice(result, resolved, 1, result.shape()[resolved]);
    const Tensor earlier = slice(result, resolved, 0, -1);
    result = result.dtype() == DType::boolean ? later != earlier : later - earlier;
  }
  return result.to(dtype);
}

}  // namespace weft
