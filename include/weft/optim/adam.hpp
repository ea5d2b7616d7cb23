#pragma once

// Adam and its kin. At update t they keep two averages of the gradient g, which start at 0:
//
//     m = beta1 m + (1 - beta1) g        M = m / (1 - beta1^t)
//     v = beta2 v + (1 - beta2) g^2      V = v / (1 - beta2^t)
//
// Each formula gives the change that is subtracted from the parameter. A rule that names no paper is PyTorch's.

#include "weft/optim/rule.hpp"

namespace weft::optim {

/// lr M / (sqrt(V) + eps).
struct Adam {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Adam on the rows whose gradient is not all zeros. The others keep their values and their averages, as in PyTorch's
/// SparseAdam. A row is a position on the first axis.
struct LazyAdam {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)
  static constexpr bool kIsLazy = true;

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Adam's change, plus lr weight_decay parameter. Without `couple`, that term has no lr.
struct AdamW {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  Number weight_decay = 1e-2;
  bool couple = true;
  WEFT_FIELDS(lr, beta1, beta2, eps, weight_decay, couple)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Adam, with the largest v so far in place of v.
struct AMSGrad {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// lr M / u, where u = max(beta2 u, |g| + eps).
struct AdaMax {
  Number lr = 2e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Adam with Nesterov's momentum, which rises as mu(t) = beta1 (1 - 0.96^(t momentum_decay) / 2). With P(t) the product
/// of mu(1) to mu(t), M becomes mu(t + 1) m / (1 - P(t + 1)) + (1 - mu(t)) g / (1 - P(t)).
struct NAdam {
  Number lr = 2e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  Number momentum_decay = 4e-3;
  WEFT_FIELDS(lr, beta1, beta2, eps, momentum_decay)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Rectified Adam. With R = 2 / (1 - beta2) - 1 and r = R - 2 t beta2^t / (1 - beta2^t), it is lr M until r exceeds 5.
/// Then it is lr M sqrt(1 - beta2^t) / (sqrt(v) + eps), times sqrt((r - 4)(r - 2) R / ((R - 4)(R - 2) r)).
struct RAdam {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Optimistic Adam, for games: twice Adam's change, less Adam's change before. Daskalakis et al., 2018.
struct OAdam {
  Number lr = 1e-3;
  Number beta1 = 0.5;
  Number beta2 = 0.9;
  Number eps = 1e-8;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Adam, with v = beta2 v + (1 - beta2) (g - m)^2 + eps. Zhuang et al., 2020.
struct AdaBelief {
  Number lr = 1e-3;
  Number beta1 = 0.9;
  Number beta2 = 0.999;
  Number eps = 1e-16;
  WEFT_FIELDS(lr, beta1, beta2, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

}  // namespace weft::optim
