#pragma once
// Each loss is a plain function of (prediction, target) that gives the mean, with an overload that takes options.
// Shapes must be equal, since broadcasting [n, 1] against [n] is a mistake. Below, p is the prediction and y the
// target.

#include <functional>
#include <optional>

#include "weft/tensor/tensor.hpp"

namespace weft::nn {

/// With `none`, a loss gives its value for each element, or for each row of classes.
enum class Reduction : std::uint8_t { mean, sum, none };

struct LossOptions {
  Reduction reduction = Reduction::mean;
};

/// |p - y|.
Tensor mae(const Tensor& prediction, const Tensor& target);
Tensor mae(const Tensor& prediction, const Tensor& target, LossOptions options);

/// |p - y|^2.
Tensor mse(const Tensor& prediction, const Tensor& target);
Tensor mse(const Tensor& prediction, const Tensor& target, LossOptions options);

struct MsleOptions {
  Reduction reduction = Reduction::mean;
  /// The dtype's machine epsilon, unless given.
  std::optional<double> eps{};
};
/// log((p + eps) / (y + eps))^2.
Tensor msle(const Tensor& prediction, const Tensor& target);
Tensor msle(const Tensor& prediction, const Tensor& target, MsleOptions options);

struct HuberOptions {
  Reduction reduction = Reduction::mean;
  double delta = 1;
};
/// (p - y)^2 / 2 up to a distance of delta, and linear beyond.
Tensor huber(const Tensor& prediction, const Tensor& target);
Tensor huber(const Tensor& prediction, const Tensor& target, HuberOptions options);

/// max(0, 1 - p y), and its square, for targets of 1 and -1.
Tensor hinge(const Tensor& prediction, const Tensor& target);
Tensor hinge(const Tensor& prediction, const Tensor& target, LossOptions options);
Tensor squared_hinge(const Tensor& prediction, const Tensor& target);
Tensor squared_hinge(const Tensor& prediction, const Tensor& target, LossOptions options);

struct PoissonOptions {
  bool log_input = true;
  double eps = 1e-8;
  Reduction reduction = Reduction::mean;
};
/// exp(p) - y p for the logarithm of a rate, or p - y log(p + eps) for a rate.
Tensor poisson(const Tensor& prediction, const Tensor& target);
Tensor poisson(const Tensor& prediction, const Tensor& target, PoissonOptions options);

struct ContrastiveOptions {
  double margin = 1;
  Reduction reduction = Reduction::mean;
};
/// (1 - y) p^2 + y max(0, margin - p)^2, for the distance p of a pair that is alike (y = 0) or not (y = 1).
Tensor siamese_contrastive(const Tensor& distance, const Tensor& target);
Tensor siamese_contrastive(const Tensor& distance, const Tensor& target, ContrastiveOptions options);

struct DiceOptions {
  double smooth = 1;
  Reduction reduction = Reduction::mean;
};
/// 1 - (2 sum(p y) + smooth) / (sum(p^2) + sum(y^2) + smooth) for each example, on probabilities. A vector is one
/// example.
Tensor dice(const Tensor& probabilities, const Tensor& target);
Tensor dice(const Tensor& probabilities, const Tensor& target, DiceOptions options);

/// A loss from an element-wise function of (p, y).
std::function<Tensor(const Tensor&, const Tensor&)> elementwise_loss(
    const std::function<Tensor(const Tensor&, const Tensor&)>& function, LossOptions options = {});

// The losses below take logits. With `.logits = false` they take probabilities, whose logarithms stop at -100.

struct BinaryCrossEntropyOptions {
  /// Both broadcast to the logits. The second multiplies only the term of y.
  Tensor weight{};
  Reduction reduction = Reduction::mean;
  Tensor pos_weight{};
  /// Moves y towards 1/2 by this share.
  double label_smoothing = 0;
  bool logits = true;
};
/// -y log(q) - (1 - y) log(1 - q), where q = sigmoid(p).
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& target);
Tensor binary_cross_entropy(const Tensor& logits, const Tensor& target, const BinaryCrossEntropyOptions& options);

struct FocalOptions {
  double gamma = 2;
  Reduction reduction = Reduction::mean;
  /// Of the classes. `binary_focal` has none.
  std::int64_t axis = -1;
  bool logits = true;
};
/// -(1 - t)^gamma log(t), where t = y q + (1 - y) (1 - q) and q = sigmoid(p).
Tensor binary_focal(const Tensor& logits, const Tensor& target);
Tensor binary_focal(const Tensor& logits, const Tensor& target, FocalOptions options);

// These have the classes on the last axis, unless told otherwise. The target is either integer labels, shaped like the
// logits without that axis, or probabilities shaped like the logits. A label out of range throws, also under `jit`.

struct CrossEntropyOptions {
  /// Per class. With labels, the mean divides by the total weight of the rows.
  Tensor weight{};
  /// Rows with this label count for nothing. If all have it, the loss is 0.
  std::int64_t ignore_index = -100;
  Reduction reduction = Reduction::mean;
  /// Moves the target towards the uniform distribution by this share.
  double label_smoothing = 0;
  std::int64_t axis = -1;
  bool logits = true;
};
/// -sum(y log(q)), where q = softmax(p).
Tensor cross_entropy(const Tensor& logits, const Tensor& target);
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options);
/// The same, given log(q).
Tensor nll(const Tensor& log_probabilities, const Tensor& target);
Tensor nll(const Tensor& log_probabilities, const Tensor& target, const CrossEntropyOptions& options);

/// -sum(y (1 - q)^gamma log(q)).
Tensor focal(const Tensor& logits, const Tensor& target);
Tensor focal(const Tensor& logits, const Tensor& target, FocalOptions options);

struct KlDivergenceOptions {
  Reduction reduction = Reduction::mean;
  double label_smoothing = 0;
  std::int64_t axis = -1;
  bool logits = true;
};
/// sum(y log(y / q)).
Tensor kl_divergence(const Tensor& logits, const Tensor& target);
Tensor kl_divergence(const Tensor& logits, const Tensor& target, KlDivergenceOptions options);

struct CtcOptions {
  std::int64_t blank = 0;
  /// The mean first divides each loss by its target's length.
  Reduction reduction = Reduction::mean;
  /// Gives 0, and not infinity, for a target that its input is too short for.
  bool zero_infinity = false;
};
/// Connectionist temporal classification: minus the logarithm of the total probability of all alignments.
/// `log_probabilities` is [time, batch, classes], `targets` [batch, longest], and the lengths [batch].
Tensor ctc_loss(const Tensor& log_probabilities, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, CtcOptions options = {});

}  // namespace weft::nn
