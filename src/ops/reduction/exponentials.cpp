#include "ops/reduction/exponentials.hpp"

#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

Tensor exponent_shift(const Tensor& x, const Axes& axes) {
  const AxisMask mask = resolve_axes("logsumexp", axes, x.shape());
  if (extent(x.shape(), mask) == 0) return zeros(reduced_shape(x.shape(), mask), x.dtype());
  const Tensor largest = max(without_gradient(x), axes, {.keepdims = true});
  return where(isfinite(largest), largest, 0);
}

Exponentials::Exponentials(const Tensor& x, const Axes& axes)
    : shift(exponent_shift(x, axes)),
      shifted(without_gradient(x) - shift),
      terms(exp(shifted)),
      total(sum(terms, axes, {.keepdims = true})),
      axes_(axes),
      has_leader_(total < 2),
      is_leader_(shifted == 0 && has_leader_) {
  if (!is_recorded(x) && node_of(x).cuts.empty()) return;
  // The same values again, which the compiler computes only once.
  shift = refined(sum(where(is_leader_, x, 0), axes, {.keepdims = true}), shift);
  shifted = refined(where(!is_leader_, x - shift, 0), shifted);
  terms = exp(shifted);
  total = sum(terms, axes, {.keepdims = true});
}

Tensor Exponentials::log_total() const {
  const Tensor others = sum(where(shifted < 0, without_gradient(terms), 0), axes_, {.keepdims = true});
  return refined(log(total), log1p(where(has_leader_ && total > 0, others, total - 1)));
}

}  // namespace weft::detail
