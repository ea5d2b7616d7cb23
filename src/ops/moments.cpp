#include "ops/moments.hpp"

#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/norm.hpp"

namespace weft::detail {

Tensor scale_for(const Tensor& size) {
  // The limit keeps the reciprocal normal too.
  const double least = 4 * finfo(size.dtype()).smallest_normal;
  return without_gradient(where(size > 0x1p20 || (size < 0x1p-20 && size > 0), clip(size, least, 1 / least), 1));
}

Moments::Moments(const Tensor& x, AxisMask axes, double least_scale) : count_(extent(x.shape(), axes)) {
  constexpr ReduceOptions kKeepAxes{.keepdims = true};
  const Axes list = axes_in(axes);
  // Values near the first are exactly their distance from it, so a constant gives exactly 0. Halves cannot overflow.
  first_ = count_ > 0 ? without_gradient(x) : zeros(reduced_shape(x.shape(), axes), x.dtype());
  for (const std::int64_t axis : list) first_ = slice(first_, axis, 0, 1);
  const Tensor halves = x * 0.5 - first_ * 0.5;
  const Tensor spread = count_ > 0 ? max(abs(without_gradient(halves)), list, kKeepAxes) : real(first_);
  scale = scale_for(maximum(spread, least_scale));
  const Tensor scaled = halves * (2 / scale);
  offset_ = sum(scaled, list, kKeepAxes) / count_;
  centred = scaled - offset_;
  squares = squared_norm(centred, list, kKeepAxes);
}

Tensor Moments::mean() const { return (offset_ * 0.5 * scale + first_ * 0.5) * 2; }

Tensor Moments::standardised(double eps) const { return over_root_mean_square(centred, squares / count_, scale, eps); }

Tensor over_root_mean_square(const Tensor& scaled, const Tensor& mean_square, const Tensor& scale, double eps) {
  return scaled * rsqrt(mean_square + eps / scale / scale);
}

}  // namespace weft::detail
