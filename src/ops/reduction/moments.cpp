#include "ops/reduction/moments.hpp"

#include "ops/axes.hpp"
#include "ops/elementwise/operands.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/norm.hpp"

namespace weft::detail {

Tensor scale_for(const Tensor& size) {
  // The limit keeps the reciprocal normal too.
  const double least = 4 * finfo(size.dtype()).smallest_normal;
  return without_gradient(where(size > 0x1p20 || (size < 0x1p-20 && size > 0), clip(size, least, 1 / least), 1));
}

Tensor rescaled(const Tensor& x, const Tensor& factor) { return arithmetic(Op::times_slope, x, factor); }

Moments::Moments(const Tensor& x, AxisMask axes, double least_scale) : count_(extent(x.shape(), axes)) {
  constexpr ReduceOptions kKeepAxes{.keepdims = true};
  const Axes list = axes_in(axes);
  // A rough mean comes from the distances to the first element, so for a constant it is exact. Halves cannot overflow.
  const Tensor constant = without_gradient(x);
  Tensor first = count_ > 0 ? constant : zeros(reduced_shape(x.shape(), axes), x.dtype());
  for (const std::int64_t axis : list) first = slice(first, axis, 0, 1);
  const Tensor distances = constant * 0.5 - first * 0.5;
  half_anchor_ =
      first * 0.5 + sum(distances * (1.0 / static_cast<double>(std::max<std::int64_t>(count_, 1))), list, kKeepAxes);
  scale = scale_for(maximum(count_ > 0 ? max(abs(distances), list, kKeepAxes) : real(first), least_scale));
  const Tensor scaled = rescaled(x * 0.5 - half_anchor_, 2 / scale);
  offset_ = sum(scaled, list, kKeepAxes) / count_;
  centred = scaled - offset_;
  squares = squared_norm(centred, list, kKeepAxes);
}

Tensor Moments::mean() const { return (offset_ * 0.5 * scale + half_anchor_) * 2; }

Tensor Moments::standardised(double eps) const { return over_root_mean_square(centred, squares / count_, scale, eps); }

Tensor over_root_mean_square(const Tensor& scaled, const Tensor& mean_square, const Tensor& scale, double eps) {
  return scaled * rsqrt(mean_square + eps / scale / scale);
}

}  // namespace weft::detail
