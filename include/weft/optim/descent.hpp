#pragma once

// Rules that follow the gradient g, or its sign. Each formula gives the change that is subtracted from the parameter.
// State starts at 0 unless a rule says otherwise.

#include "weft/optim/rule.hpp"

namespace weft::optim {

/// lr g: PyTorch's SGD.
struct Descent {
  Number lr = 1e-3;
  WEFT_FIELDS(lr)
  static constexpr bool kIsLazy = true;

  void check() const;
  Update apply(const Input& in) const;
};

/// velocity = momentum velocity + g; the change is lr velocity.
struct Momentum {
  Number lr = 1e-3;
  Number momentum = 0.9;
  WEFT_FIELDS(lr, momentum)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// As Momentum, but the change is lr (g + momentum velocity).
struct Nesterov {
  Number lr = 1e-3;
  Number momentum = 0.9;
  WEFT_FIELDS(lr, momentum)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

/// Each element moves by a size of its own, which starts at `lr`, against the sign of g. While that sign repeats, the
/// size grows by `eta_plus`. When it flips, the size shrinks by `eta_minus`, and the element rests for one update.
struct Rprop {
  Number lr = 1e-2;
  Number eta_minus = 0.5;
  Number eta_plus = 1.2;
  Number min_size = 1e-6;
  Number max_size = 50;
  WEFT_FIELDS(lr, eta_minus, eta_plus, min_size, max_size)

  void check() const;
  Tree init(const Tensor& parameter) const;
  Update apply(const Input& in) const;
};

/// The change is lr sign(beta1 m + (1 - beta1) g); then m = beta2 m + (1 - beta2) g. Chen et al., 2023.
struct Lion {
  Number lr = 1e-4;
  Number beta1 = 0.9;
  Number beta2 = 0.99;
  WEFT_FIELDS(lr, beta1, beta2)

  void check() const;
  static Tree init(const Tensor& parameter);
  Update apply(const Input& in) const;
};

}  // namespace weft::optim
