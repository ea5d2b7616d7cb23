#include "weft/nn/loss.hpp"

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/norm.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::nn {

using detail::fail;

Tensor mse(const Tensor& prediction, const Tensor& target) {
  if (prediction.shape() != target.shape()) {
    fail("mse: the prediction has shape {} and the target {}, but they must be equal. Reshape one of them.",
         prediction.shape(), target.shape());
  }
  const Tensor error = detail::as_floating(prediction) - target;
  if (is_complex(error.dtype())) return squared_norm(error) / error.size();
  return detail::rounded_once(error, [](const Tensor& x) { return mean(square(x)); });
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target) {
  if (logits.rank() == 0 || !is_floating(logits.dtype())) {
    fail("cross_entropy: the logits must be floating, with the classes on the last axis, but are {}.", logits.spec());
  }
  const Shape rows = detail::splice(logits.shape(), logits.rank() - 1, 1, {});
  if (target.shape() != (is_integer(target.dtype()) ? rows : logits.shape())) {
    fail(
        "cross_entropy: for logits of shape {}, the target must be integer labels of shape {} or probabilities of "
        "shape {}, but is {}.",
        logits.shape(), rows, logits.shape(), target.spec());
  }
  detail::refuse_complex("cross_entropy", target.dtype());
  if (is_half(logits.dtype())) {
    return cross_entropy(detail::widened(logits), target).to(result_type(logits.dtype(), target.dtype()));
  }
  if (!is_integer(target.dtype())) return -mean(sum(mul_or_zero(log_softmax(logits), target), -1));

  const std::int64_t classes = logits.shape().back();
  const Tensor labels = detail::require_in_range(target.to(DType::i64), 0, classes,
                                                 "cross_entropy: the label {0} is out of range for {1} classes.");
  // A comparison picks the class, since it and its gradient fuse with the softmax, as a gather and a scatter do not.
  const DType exact = classes <= (1 << 24) ? logits.dtype() : DType::i64;
  const Tensor is_label = detail::iota({classes}, exact, logits) == expand_dims(labels, -1).to(exact);
  const Tensor shifted = logits - detail::exponent_shift(logits, -1);
  const Tensor picked = sum(where(is_label, shifted, 0), -1);
  return mean(log(sum(exp(shifted), -1)) - picked);
}

}  // namespace weft::nn
