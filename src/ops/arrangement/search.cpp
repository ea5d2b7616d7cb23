#include "weft/ops/search.hpp"

#include <bit>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"

namespace weft {

Tensor searchsorted(const Tensor& sorted, const Tensor& values, const SearchOptions& options) {
  if (sorted.rank() != 1) {
    detail::fail("searchsorted: the sorted tensor has shape {}, but must be a vector. Use vmap for several.",
                 sorted.shape());
  }
  if (options.sorter.defined() && options.sorter.shape() != sorted.shape()) {
    detail::fail("searchsorted: the sorter has shape {}, but needs {}.", options.sorter.shape(), sorted.shape());
  }
  const Tensor table = detail::without_gradient(options.sorter.defined() ? take(sorted, options.sorter) : sorted);
  const Tensor sought = detail::flattened(detail::without_gradient(values));

  // Bisection without branches: `passed` elements are known to come first, and it grows by ever smaller steps.
  Tensor passed = zeros(sought.shape(), DType::i64);
  for (std::uint64_t step = std::bit_floor<std::uint64_t>(table.size()); step > 0; step /= 2) {
    const Tensor tried = minimum(passed + step, table.size());
    const Tensor last = detail::apply(detail::Op::gather, {table, tried - 1}, detail::OneAxis{0});
    const Tensor comes_first =
        options.side == Side::left ? !(sought <= last || isnan(last)) : last <= sought || isnan(sought);
    passed = where(comes_first, tried, passed);
  }
  return reshape(passed, values.shape());
}

}  // namespace weft
