#pragma once

// Chooses the sizes of adaptive steps, as in section II.4 of Hairer, Norsett and Wanner's "Solving Ordinary
// Differential Equations I". Its results are constants to derivatives.

#include "ode/runge_kutta.hpp"

namespace weft::detail {

class StepSizer {
 public:
  /// Checks the options, for a solve that starts at `t` and covers the signed `span`.
  StepSizer(const ode::SolveOptions& options, const VectorField& f, const Tensor& t, const Tensor& span,
            const Leaves& y, const Leaves& slope);

  /// The size of `error` beside the tolerance, on a step from `y` to `end`. It is not finite if one of them is not.
  Tensor error_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const;

  const Tensor& first() const { return first_; }
  /// After a step of `size`, accepted or not.
  Tensor next(const Tensor& size, const Tensor& ratio) const;
  /// Below this, the times of a step's stages cannot be told apart.
  static Tensor smallest(const Tensor& t);

 private:
  ode::SolveOptions options_;
  Tensor first_, largest_;
};

}  // namespace weft::detail
