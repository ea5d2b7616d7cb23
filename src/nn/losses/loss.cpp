// The losses that compare element with element.

#include "nn/losses/reduce_loss.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "weft/ops/activation.hpp"

namespace weft {

Tensor detail::paired_loss(std::string_view caller, const Tensor& prediction, const Tensor& target,
                           nn::Reduction reduction,
                           const std::function<Tensor(const Tensor&, const Tensor&)>& formula) {
  if (prediction.shape() != target.shape()) {
    fail("{}: the prediction has shape {} and the target {}, but they must be equal. Reshape one of them.", caller,
         prediction.shape(), target.shape());
  }
  const DType dtype = result_type(as_floating(prediction).dtype(), target.dtype());
  const DType wide = is_half(dtype) ? DType::f32 : dtype;
  const Tensor losses = formula(promoted(prediction, wide), promoted(target, wide));
  refuse_complex(caller, losses.dtype());
  return reduce_loss(losses, reduction).to(real_dtype(dtype));
}

namespace nn {

using detail::fail;
using detail::paired_loss;

namespace {

const Tensor& broadcast_weight(std::string_view name, const Tensor& weight, const Tensor& logits) {
  if (detail::broadcast_shapes("binary_cross_entropy", weight.shape(), logits.shape()) == logits.shape()) return weight;
  fail("binary_cross_entropy: {} has shape {}, which does not broadcast to {}.", name, weight.shape(), logits.shape());
}

}  // namespace

Tensor mae(const Tensor& prediction, const Tensor& target, LossOptions options) {
  return paired_loss("mae", prediction, target, options.reduction,
                     [](const Tensor& p, const Tensor& y) { return abs(p - y); });
}

Tensor mse(const Tensor& prediction, const Tensor& target, LossOptions options) {
  return paired_loss("mse", prediction, target, options.reduction, [](const Tensor& p, const Tensor& y) {
    const Tensor error = p - y;
    return is_complex(error.dtype()) ? square(real(error)) + square(imag(error)) : square(error);
  });
}

Tensor msle(const Tensor& prediction, const Tensor& target, MsleOptions options) {
  const double eps = options.eps.value_or(finfo(detail::as_floating(prediction).dtype()).eps);
  return paired_loss("msle", prediction, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    const Tensor change = (p - y) / (y + eps);
    return square(where(abs(change) < 0.5, log1p(change), log(p + eps) - log(y + eps)));
  });
}

Tensor huber(const Tensor& prediction, const Tensor& target, HuberOptions options) {
  const double delta = options.delta;
  if (!(delta > 0)) fail("huber: delta is {}, but must be positive.", delta);
  return paired_loss("huber", prediction, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    const Tensor error = p - y;
    return where(abs(error) <= delta, square(error) / 2, (abs(error) - delta / 2) * delta);
  });
}

Tensor hinge(const Tensor& prediction, const Tensor& target, LossOptions options) {
  return paired_loss("hinge", prediction, target, options.reduction,
                     [](const Tensor& p, const Tensor& y) { return relu(1 - p * y); });
}

Tensor squared_hinge(const Tensor& prediction, const Tensor& target, LossOptions options) {
  return paired_loss("squared_hinge", prediction, target, options.reduction,
                     [](const Tensor& p, const Tensor& y) { return square(relu(1 - p * y)); });
}

Tensor poisson(const Tensor& prediction, const Tensor& target, PoissonOptions options) {
  return paired_loss("poisson", prediction, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    return options.log_input ? exp(p) - mul_or_zero(y, p) : p - xlogy(y, p + options.eps);
  });
}

Tensor siamese_contrastive(const Tensor& distance, const Tensor& target, ContrastiveOptions options) {
  if (!(options.margin >= 0)) fail("siamese_contrastive: the margin is {}, but must not be negative.", options.margin);
  return paired_loss("siamese_contrastive", distance, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    return (1 - y) * square(p) + y * square(relu(options.margin - p));
  });
}

Tensor dice(const Tensor& probabilities, const Tensor& target, DiceOptions options) {
  return paired_loss("dice", probabilities, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    const Axes axes = detail::axes_in(detail::all_axes(p.rank()) & ~detail::all_axes(p.rank() > 1 ? 1 : 0));
    // 1 - (2 p.y + smooth) / (p.p + y.y + smooth), with nothing to cancel.
    return sum(square(p - y), axes) / (sum(square(p) + square(y), axes) + options.smooth);
  });
}

std::function<Tensor(const Tensor&, const Tensor&)> elementwise_loss(
    const std::function<Tensor(const Tensor&, const Tensor&)>& function, LossOptions options) {
  return [=](const Tensor& p, const Tensor& y) {
    return paired_loss("elementwise_loss", p, y, options.reduction, function);
  };
}

Tensor binary_cross_entropy(const Tensor& logits, const Tensor& target, const BinaryCrossEntropyOptions& options) {
  const double smoothing = options.label_smoothing;
  detail::require_probability("binary_cross_entropy", "label_smoothing", smoothing);
  return paired_loss(
      "binary_cross_entropy", logits, target, options.reduction, [&](const Tensor& p, const Tensor& given) {
        const Tensor y = smoothing > 0 ? given * (1 - smoothing) + smoothing / 2 : given;
        const Tensor hits =
            options.pos_weight.defined() ? y * broadcast_weight("pos_weight", options.pos_weight, p) : y;
        const Tensor losses = -mul_or_zero(hits, options.logits ? logsigmoid(p) : detail::bounded_log(p)) -
                              mul_or_zero(1 - y, options.logits ? logsigmoid(-p) : maximum(log1p(-p), -100));
        return options.weight.defined() ? mul_or_zero(losses, broadcast_weight("the weight", options.weight, p))
                                        : losses;
      });
}

Tensor binary_focal(const Tensor& logits, const Tensor& target, FocalOptions options) {
  if (!(options.gamma >= 0)) fail("binary_focal: gamma is {}, but must not be negative.", options.gamma);
  return paired_loss("binary_focal", logits, target, options.reduction, [&](const Tensor& p, const Tensor& y) {
    const Tensor yes = options.logits ? sigmoid(p) : p;
    const Tensor no = options.logits ? sigmoid(-p) : 1 - p;
    const Tensor right = y * yes + (1 - y) * no;
    // So small a probability is exp(-|p|), and may have underflowed.
    const Tensor log_right = options.logits ? where(right < 1e-18, -abs(p), log(right)) : detail::bounded_log(right);
    return -pow(y * no + (1 - y) * yes, options.gamma) * log_right;
  });
}

#define WEFT_WITH_DEFAULTS(name) \
  Tensor name(const Tensor& prediction, const Tensor& target) { return name(prediction, target, {}); }
WEFT_WITH_DEFAULTS(mae)
WEFT_WITH_DEFAULTS(mse)
WEFT_WITH_DEFAULTS(msle)
WEFT_WITH_DEFAULTS(huber)
WEFT_WITH_DEFAULTS(hinge)
WEFT_WITH_DEFAULTS(squared_hinge)
WEFT_WITH_DEFAULTS(poisson)
WEFT_WITH_DEFAULTS(siamese_contrastive)
WEFT_WITH_DEFAULTS(dice)
WEFT_WITH_DEFAULTS(binary_cross_entropy)
WEFT_WITH_DEFAULTS(binary_focal)
WEFT_WITH_DEFAULTS(cross_entropy)
WEFT_WITH_DEFAULTS(nll)
WEFT_WITH_DEFAULTS(focal)
WEFT_WITH_DEFAULTS(kl_divergence)
#undef WEFT_WITH_DEFAULTS

}  // namespace nn
}  // namespace weft
