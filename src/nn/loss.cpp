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

namespace {

void check_target(std::string_view caller, const Tensor& scores, const Tensor& target) {
  if (scores.rank() == 0 || !is_floating(scores.dtype())) {
    fail("{}: the logits must be floating, with the classes on the last axis, but are {}.", caller, scores.spec());
  }
  const Shape rows = detail::splice(scores.shape(), scores.rank() - 1, 1, {});
  if (target.shape() != (is_integer(target.dtype()) ? rows : scores.shape())) {
    fail(
        "{}: for logits of shape {}, the target must be integer labels of shape {} or probabilities of shape {}, but "
        "is {}.",
        caller, scores.shape(), rows, scores.shape(), target.spec());
  }
  detail::refuse_complex(caller, target.dtype());
}

/// Each row's score for its label. A comparison picks it, since that and its gradient fuse with a softmax, as a gather
/// and a scatter do not.
Tensor pick(const Tensor& scores, const Tensor& target, const char* out_of_range) {
  const std::int64_t classes = scores.shape().back();
  const Tensor labels = detail::require_in_range(target.to(DType::i64), 0, classes, out_of_range);
  const DType exact = classes <= (1 << 24) && !is_half(scores.dtype()) ? scores.dtype() : DType::i64;
  const Tensor is_label = detail::iota({classes}, exact, scores) == expand_dims(labels, -1).to(exact);
  return sum(where(is_label, scores, 0), -1);
}

}  // namespace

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
  check_target("cross_entropy", logits, target);
  if (is_half(logits.dtype())) {
    return cross_entropy(detail::widened(logits), target).to(result_type(logits.dtype(), target.dtype()));
  }
  if (!is_integer(target.dtype())) return nll(log_softmax(logits), target);
  const Tensor shifted = logits - detail::exponent_shift(logits, -1);
  const Tensor picked = pick(shifted, target, "cross_entropy: the label {0} is out of range for {1} classes.");
  return mean(log(sum(exp(shifted), -1)) - picked);
}

Tensor nll(const Tensor& log_probabilities, const Tensor& target) {
  check_target("nll", log_probabilities, target);
  if (!is_integer(target.dtype())) return -mean(sum(mul_or_zero(log_probabilities, target), -1));
  return -mean(pick(log_probabilities, target, "nll: the label {0} is out of range for {1} classes."));
}

}  // namespace weft::nn
