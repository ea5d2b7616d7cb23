#include "weft/ops/norm.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/reduction/moments.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft {

namespace {

using detail::every_axis;
using detail::rounded_once;

constexpr ReduceOptions kKeep{.keepdims = true};

Tensor squared_magnitude(const Tensor& x) {
  return is_complex(x.dtype()) ? square(real(x)) + square(imag(x)) : square(x);
}

/// `finish(x, its moments, the degrees of freedom)`.
Tensor spread(std::string_view caller, const Tensor& x, const Axes& axes, VarianceOptions options, const auto& finish) {
  const detail::AxisMask mask = detail::resolve_axes(caller, axes, x.shape());
  const double freedom = static_cast<double>(detail::extent(x.shape(), mask)) - options.correction;
  const Tensor kept = rounded_once(
      x, [&](const Tensor& y) { return finish(y, detail::Moments(y, mask, 0), freedom > 0 ? freedom : NAN); });
  return options.keepdims ? kept : squeeze(kept, axes);
}

/// The norm of a floating `x` over axes that are not empty, with the rank kept.
Tensor kept_norm(const Tensor& x, const Axes& axes, double order) {
  if (order == 0) return count_nonzero(x, axes, kKeep).to(real_dtype(x.dtype()));
  if (order == 1) return sum(abs(x), axes, kKeep);
  Tensor dominant = order > 0 ? max(abs(x), axes, kKeep) : min(abs(x), axes, kKeep);
  if (std::isinf(order)) return dominant;

  // A norm is homogeneous, so any constant scale leaves it and its derivatives as they are. Dividing by the dominant
  // element keeps the powers in range, but rounds, so it is done only where they could leave the range.
  const Tensor size = detail::without_gradient(dominant);
  const double limit = std::exp2(60 / std::max(std::abs(order), 2.0));
  const Tensor is_extreme = (size > limit && size < INFINITY) || (size < 1 / limit && size > 0);
  const Tensor scale =
      detail::apply(detail::Op::where, {is_extreme, size, full({}, 1, size.dtype())}, detail::Unlikely());
  const Tensor scaled = x / scale;
  // An even power is smooth at 0, which `abs` would hide.
  const bool is_even = std::fmod(order, 2) == 0;
  const Tensor size_or_square = is_even ? squared_magnitude(scaled) : abs(scaled);
  const Tensor powers = order == 2 ? size_or_square : pow(size_or_square, is_even ? order / 2 : order);
  const Tensor total = sum(powers, axes, kKeep);
  return (order > 0 ? detail::norm_root(total, order) : pow(total, 1 / order)) * scale;
}

}  // namespace

Tensor var(const Tensor& x, const Axes& axes, VarianceOptions options) {
  return spread("var", x, axes, options, [&](const Tensor& y, const detail::Moments& moments, double freedom) {
    Tensor variance = moments.squares / freedom * moments.scale * moments.scale;
    if (!detail::is_recorded(y)) return variance;
    // The square of the scale would take the cotangents out of range, where the gradient is well inside.
    const Tensor centred = detail::refined(y - mean(y, axes, kKeep), moments.centred * moments.scale);
    return detail::refined(squared_norm(centred, axes, kKeep) / freedom, variance);
  });
}

Tensor std(const Tensor& x, const Axes& axes, VarianceOptions options) {
  return spread("std", x, axes, options, [](const Tensor&, const detail::Moments& moments, double freedom) {
    return detail::norm_root(moments.squares / freedom, 2) * moments.scale;
  });
}

Tensor squared_norm(const Tensor& x, const Axes& axes, ReduceOptions options) {
  detail::resolve_axes("squared_norm", axes, x.shape());
  return rounded_once(x, [&](const Tensor& y) { return sum(squared_magnitude(y), axes, options); });
}

Tensor norm_except(const Tensor& x, const Axes& axes) {
  const detail::AxisMask others = detail::all_axes(x.rank()) & ~detail::resolve_axes("norm_except", axes, x.shape());
  return linalg::norm(x, detail::axes_in(others), {.keepdims = true});
}

Tensor linalg::norm(const Tensor& x, const Axes& axes, NormOptions options) {
  const detail::AxisMask mask = detail::resolve_axes("linalg::norm", axes, x.shape());
  const Tensor kept = rounded_once(x, [&](const Tensor& y) {
    if (detail::extent(y.shape(), mask) > 0) return kept_norm(y, axes, options.ord);
    return full(detail::reduced_shape(y.shape(), mask), options.ord < 0 ? INFINITY : 0, real_dtype(y.dtype()));
  });
  return options.keepdims ? kept : squeeze(kept, axes);
}

Tensor var(const Tensor& x) { return var(x, every_axis(x)); }
Tensor std(const Tensor& x) { return std(x, every_axis(x)); }
Tensor squared_norm(const Tensor& x) { return squared_norm(x, every_axis(x)); }
Tensor linalg::norm(const Tensor& x) { return norm(x, every_axis(x)); }
Tensor linalg::vector_norm(const Tensor& x) { return norm(x); }
Tensor linalg::vector_norm(const Tensor& x, const Axes& axes, NormOptions options) { return norm(x, axes, options); }

}  // namespace weft
