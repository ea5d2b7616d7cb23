#pragma once

#include "weft/optim/rule.hpp"

namespace weft::optim {

/// Adam, with PyTorch's formula and defaults. At step t, for gradient g:
///
///     m = beta1 m + (1 - beta1) g
///     v = beta2 v + (1 - beta2) g^2
///     parameter -= lr (m / (1 - beta1^t)) / (sqrt(v / (1 - beta2^t)) + eps)
struct Adam {
  double lr = 1e-3;
  double beta1 = 0.9;
  double beta2 = 0.999;
  double eps = 1e-8;

  friend detail::RuleDefinition weft_define_rule(const Adam& adam);
};

}  // namespace weft::optim
