#include "weft/select/top_k.hpp"

#include "core/fail.hpp"
#include "ops/arrangement/order.hpp"
#include "ops/axes.hpp"

namespace weft {

TopK top_k(const Tensor& x, std::int64_t k, std::int64_t axis, TopKOptions options) {
  const int resolved = detail::resolve_axis("top_k", axis, x.shape());
  if (k < 0 || k > x.shape()[resolved])
    detail::fail("top_k: k is {}, but the axis has size {}.", k, x.shape()[resolved]);
  const Tensor order = detail::order_along("top_k", x, resolved, k, {options.largest, options.largest});
  return {detail::apply(detail::Op::gather, {x, order}, detail::OneAxis{resolved}), order};
}

}  // namespace weft
