#pragma once

// Rules that change the gradient g for the rules after them in a Chain.

#include "weft/optim/rule.hpp"

namespace weft::optim {

/// g + lambda parameter: the gradient of an L2 penalty. Before a rule of PyTorch's, it is that rule's `weight_decay`.
struct WeightDecay {
  Number lambda = 5e-4;
  WEFT_FIELDS(lambda)

  void check() const;
  Update apply(const Input& in) const;
};

/// g + lambda sign(parameter): the gradient of an L1 penalty.
struct SignDecay {
  Number lambda = 1e-3;
  WEFT_FIELDS(lambda)

  void check() const;
  Update apply(const Input& in) const;
};

/// Keeps each element of g within `clip_value` of 0.
struct ClipGrad {
  Number clip_value = 10;
  WEFT_FIELDS(clip_value)
  static constexpr bool kIsLazy = true;

  void check() const;
  Update apply(const Input& in) const;
};

/// g min(1, max_norm / (norm + 1e-6)), as in PyTorch. The norm is of all the gradients that reach this rule.
struct ClipNorm {
  Number max_norm = 10;
  /// The order of the norm, which may be infinite.
  double p = 2;
  /// Whether each parameter has a norm of its own.
  bool per_leaf = false;
  /// Whether a norm that is infinite or NaN makes the update throw, and so change nothing.
  bool error_if_nonfinite = true;
  WEFT_FIELDS(max_norm, p, per_leaf, error_if_nonfinite)
  static constexpr bool kIsLazy = true;

  void check() const;
  Tensor survey(const std::vector<Tensor>& gradients) const;
  Update apply(const Input& in) const;
};

/// Hands on the mean of every `n` gradients. In between, the parameter and all later rules rest, with their schedules.
struct AccumGrad {
  Number n = 1;
  WEFT_FIELDS(n)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

}  // namespace weft::optim
