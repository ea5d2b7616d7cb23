#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft::nn {

/// The mean of (prediction - target)^2. The shapes must be equal: broadcasting [n, 1] against [n] is a mistake.
Tensor mse(const Tensor& prediction, const Tensor& target);

/// The mean of -log softmax(logits)[class], with the classes on the last axis.
///
/// `target` is either integer labels, shaped like `logits` without its last axis, or probabilities shaped like
/// `logits`. A label out of range throws, also under `jit`.
Tensor cross_entropy(const Tensor& logits, const Tensor& target);

/// The mean of -log_probabilities[class], with a target as for `cross_entropy`.
Tensor nll(const Tensor& log_probabilities, const Tensor& target);

}  // namespace weft::nn
