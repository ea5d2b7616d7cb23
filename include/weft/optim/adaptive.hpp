#pragma once

// Rules that scale each element of the gradient g by its past sizes. Their formulas and defaults are PyTorch's, and
// their state starts at 0.

#include "weft/optim/rule.hpp"

namespace weft::optim {

/// sum += g^2; the change is lr g / (sqrt(sum) + eps).
struct AdaGrad {
  Number lr = 1e-2;
  Number eps = 1e-10;
  WEFT_FIELDS(lr, eps)
  static constexpr bool kIsLazy = true;

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// v = alpha v + (1 - alpha) g^2; the change is lr g / (sqrt(v) + eps). If `centered`, the square of the same average
/// of g is first taken off v.
struct RMSProp {
  Number lr = 1e-2;
  Number alpha = 0.99;
  Number eps = 1e-8;
  bool centered = false;
  WEFT_FIELDS(lr, alpha, eps, centered)

  void check() const;
  Tree init(const Tensor& parameter) const;
  Update apply(const Input& in) const;
};

/// v = rho v + (1 - rho) g^2; d = g sqrt(u + eps) / sqrt(v + eps); u = rho u + (1 - rho) d^2. The change is lr d.
struct AdaDelta {
  Number lr = 1;
  Number rho = 0.9;
  Number eps = 1e-6;
  WEFT_FIELDS(lr, rho, eps)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

}  // namespace weft::optim
