// The losses over an axis of classes.

#include "nn/losses/loss_weight.hpp"
#include "nn/losses/reduce_loss.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "ops/reduction/exponentials.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"

namespace weft::nn {

using detail::fail;

namespace {

enum class Scores : std::uint8_t { logits, probabilities, log_probabilities };

Scores scores_if(bool logits) { return logits ? Scores::logits : Scores::probabilities; }

/// A loss's operands, checked, with the classes last and no half type.
class Classes {
 public:
  Classes(std::string_view caller, const Tensor& scores, const Tensor& target, std::int64_t axis, Scores kind)
      : kind_(kind), has_labels_(is_integer(target.dtype())) {
    if (scores.rank() == 0 || !is_floating(scores.dtype())) {
      fail("{}: the logits must be floating, with an axis of classes, but are {}.", caller, scores.spec());
    }
    const Shape rows = detail::splice(scores.shape(), detail::resolve_axis(caller, axis, scores.shape()), 1, {});
    if (target.shape() != (has_labels_ ? rows : scores.shape())) {
      const bool has_classes_second =
          has_labels_ && scores.rank() > 2 && target.shape() == detail::splice(scores.shape(), 1, 1, {});
      fail(
          "{}: for logits of shape {}, the target must be integer labels of shape {} or probabilities of shape {}, but "
          "is {}.{}",
          caller, scores.shape(), rows, scores.shape(), target.spec(),
          has_classes_second ? " If the classes are on axis 1, as in PyTorch, set `.axis = 1`." : "");
    }
    detail::refuse_complex(caller, target.dtype());
    dtype_ = result_type(scores.dtype(), target.dtype());
    scores_ = moveaxis(detail::widened(detail::promoted(scores, dtype_)), axis, -1);
    target_ = has_labels_ ? target.to(DType::i64) : moveaxis(detail::promoted(target, scores_.dtype()), axis, -1);
  }

  std::int64_t count() const { return scores_.size(-1); }
  bool has_labels() const { return has_labels_; }
  const Tensor& labels() const { return target_; }
  DType dtype() const { return dtype_; }

  Tensor log_probabilities() const {
    if (kind_ == Scores::log_probabilities) return scores_;
    return kind_ == Scores::logits ? log_softmax(scores_) : detail::bounded_log(scores_);
  }

  /// The target as probabilities, moved towards the uniform distribution by the share `smoothing`.
  Tensor distribution(double smoothing) const {
    const Tensor y = has_labels_ ? one_hot(target_, count(), scores_.dtype()) : target_;
    return smoothing > 0 ? y * (1 - smoothing) + smoothing / static_cast<double>(count()) : y;
  }

  /// Each row's log-probability for its label.
  Tensor picked(const Tensor& labels) const {
    if (kind_ != Scores::logits) return pick(log_probabilities(), labels);
    const detail::Exponentials parts(scores_, -1);
    return pick(parts.shifted, labels) - squeeze(parts.log_total(), -1);
  }

 private:
  /// A comparison picks, since that and its gradient fuse with a softmax, as a gather and a scatter do not.
  Tensor pick(const Tensor& values, const Tensor& labels) const {
    const DType exact = count() <= (1 << 24) ? values.dtype() : DType::i64;
    return sum(where(detail::iota({count()}, exact, values) == expand_dims(labels, -1).to(exact), values, 0), -1);
  }

  Scores kind_;
  bool has_labels_;
  DType dtype_;
  Tensor scores_;
  Tensor target_;
};

Tensor entropy_loss(std::string_view caller, const Classes& classes, const CrossEntropyOptions& options,
                    const char* out_of_range) {
  const double smoothing = options.label_smoothing;
  detail::require_probability(caller, "label_smoothing", smoothing);
  const Tensor& weight = options.weight;
  if (weight.defined() && weight.shape() != Shape{classes.count()}) {
    fail("{}: the weight has shape {}, but must be [{}].", caller, weight.shape(), classes.count());
  }
  const auto against = [&](const Tensor& y) {
    return -sum(mul_or_zero(classes.log_probabilities(), weight.defined() ? y * weight : y), -1);
  };
  if (!classes.has_labels()) {
    return detail::reduce_loss(against(classes.distribution(smoothing)), options.reduction).to(classes.dtype());
  }

  const Tensor counts = classes.labels() != options.ignore_index;
  const Tensor labels = detail::require_in_range(where(counts, classes.labels(), 0), 0, classes.count(), out_of_range);
  Tensor losses = -classes.picked(labels);
  const Tensor shares = weight.defined() ? where(counts, take(weight, labels), 0) : counts.to(losses.dtype());
  if (weight.defined()) losses = mul_or_zero(losses, shares);
  if (smoothing > 0) {
    losses = mul_or_zero(losses, 1 - smoothing) +
             against(full({}, smoothing / static_cast<double>(classes.count()), losses.dtype()));
  }
  losses = where(counts, losses, 0);
  if (options.reduction != Reduction::mean) return detail::reduce_loss(losses, options.reduction).to(classes.dtype());
  const Tensor total = sum(shares.to(losses.dtype()));
  Tensor loss = (losses.size() == 0 ? mean(losses) : sum(losses) / where(total == 0, 1, total)).to(classes.dtype());
  detail::LossWeights::note(loss, total);
  return loss;
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  return entropy_loss("cross_entropy", {"cross_entropy", logits, target, options.axis, scores_if(options.logits)},
                      options, "cross_entropy: the label {0} is out of range for {1} classes.");
}

Tensor nll(const Tensor& log_probabilities, const Tensor& target, const CrossEntropyOptions& options) {
  return entropy_loss("nll", {"nll", log_probabilities, target, options.axis, Scores::log_probabilities}, options,
                      "nll: the label {0} is out of range for {1} classes.");
}

Tensor focal(const Tensor& logits, const Tensor& target, FocalOptions options) {
  if (!(options.gamma >= 0)) fail("focal: gamma is {}, but must not be negative.", options.gamma);
  const Classes classes("focal", logits, target, options.axis, scores_if(options.logits));
  const Tensor logarithms = classes.log_probabilities();
  const Tensor terms = mul_or_zero(classes.distribution(0), pow(-expm1(logarithms), options.gamma) * logarithms);
  return detail::reduce_loss(-sum(terms, -1), options.reduction).to(classes.dtype());
}

Tensor kl_divergence(const Tensor& logits, const Tensor& target, KlDivergenceOptions options) {
  detail::require_probability("kl_divergence", "label_smoothing", options.label_smoothing);
  const Classes classes("kl_divergence", logits, target, options.axis, scores_if(options.logits));
  const Tensor y = classes.distribution(options.label_smoothing);
  return detail::reduce_loss(sum(xlogx(y) - mul_or_zero(y, classes.log_probabilities()), -1), options.reduction)
      .to(classes.dtype());
}

}  // namespace weft::nn
