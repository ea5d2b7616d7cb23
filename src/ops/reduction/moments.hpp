#pragma once

// Means and variances that survive a large offset, and values whose squares are out of range.

#include "tensor/node.hpp"

namespace weft::detail {

/// What to divide by so that squares stay in range: `size`, unless that is near enough to 1 to do without the rounding.
/// It is a constant to derivatives.
Tensor scale_for(const Tensor& size);

/// x times a `factor` that is never 0, whose derivative therefore need not look for a NaN that it hides.
Tensor rescaled(const Tensor& x, const Tensor& factor);

/// Of a float32, float64 or complex `x` over `axes`, with the rank kept.
class Moments {
 public:
  /// No `scale` is far below `least_scale`.
  Moments(const Tensor& x, AxisMask axes, double least_scale);

  Tensor mean() const;
  /// (x - mean) / sqrt(variance + eps), where `least_scale` was the root of `eps`.
  Tensor standardised(double eps) const;

  Tensor scale;
  /// (x - mean) / scale, and the sum of its squares.
  Tensor centred;
  Tensor squares;

 private:
  std::int64_t count_;
  Tensor half_anchor_;  // half of a rough mean
  Tensor offset_;       // (mean - rough mean) / scale
};

/// x / sqrt(mean(x^2) + eps), given `x` and the mean both for x / scale.
Tensor over_root_mean_square(const Tensor& scaled, const Tensor& mean_square, const Tensor& scale, double eps);

}  // namespace weft::detail
