#include "ode/step_size.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

/// The estimated error of a step grows with the fifth power of its size.
constexpr double kErrorExponent = 1.0 / 5;

}  // namespace

StepSizer::StepSizer(const ode::SolveOptions& options) : options_(options) {
  const double rtol = options.rtol, atol = options.atol;
  if (!(rtol >= 0 && atol >= 0 && rtol + atol > 0 && std::isfinite(rtol + atol))) {
    fail("ode::solve: rtol and atol must be finite, not negative and not both 0, but are {} and {}.", rtol, atol);
  }
  if (options.max_steps < 1) fail("ode::solve: max_steps must be at least 1, but is {}.", options.max_steps);
  for (const auto& [name, size] :
       {std::pair{"first_step_size", options.first_step_size}, std::pair{"max_step_size", options.max_step_size}}) {
    if (size && !(*size > 0)) fail("ode::solve: {} must be positive, also if the times fall, but is {}.", name, *size);
  }
}

Tensor StepSizer::error_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const {
  Leaves squares;
  std::int64_t count = 0;
  for (std::size_t leaf = 0; leaf < y.size(); ++leaf) {
    const FloatInfo limits = finfo(y[leaf].dtype());
    const Tensor size = maximum(abs(y[leaf]), abs(end[leaf]));
    const Tensor allowed = std::max(options_.atol, limits.smallest_normal) + std::max(options_.rtol, limits.eps) * size;
    // An infinite state would allow any error.
    squares.push_back(sum(where(isfinite(size), square(abs(error[leaf]) / allowed), size)));
    count += y[leaf].size();
  }
  return without_gradient(sqrt(add_all(squares) / std::max<std::int64_t>(count, 1)));
}

Tensor StepSizer::first(const VectorField& f, const Tensor& t, const Tensor& span, const Leaves& y,
                        const Leaves& slope) const {
  if (options_.first_step_size) return limited(maximum(smallest(t), *options_.first_step_size));
  const auto norm = [&](const Leaves& x) { return error_ratio(x, y, y).to(t.dtype()); };
  const auto or_small = [&](const Tensor& size) { return where(size > 0 && isfinite(size), size, 1e-6 * abs(span)); };

  // An Euler step that changes y by a hundredth measures the second derivative.
  const Tensor state = norm(y), speed = norm(slope);
  const Tensor trial = minimum(or_small(where(state > 1e-5, 0.01 * state / speed, 0)), abs(span) / 2);
  const RungeKuttaStep euler({{1, {1}}}, f, t, t + copysign(trial, span), y, slope);
  Leaves change = euler.end_slope();
  for (std::size_t leaf = 0; leaf < y.size(); ++leaf) change[leaf] -= slope[leaf];
  const Tensor size = pow(0.01 / maximum(speed, norm(change) / trial), kErrorExponent);
  return limited(maximum(or_small(minimum(100 * trial, size)), 100 * smallest(t)));
}

Tensor StepSizer::next(const Tensor& size, const Tensor& ratio) const {
  constexpr double kLeast = 0.2, kMost = 10, kSafety = 0.9;
  return limited(size * where(isnan(ratio), kLeast, clip(kSafety * pow(ratio, -kErrorExponent), kLeast, kMost)));
}

Tensor StepSizer::smallest(const Tensor& t) {
  const FloatInfo limits = finfo(t.dtype());
  return 4 * limits.eps * abs(t) + limits.smallest_normal / limits.eps;
}

Tensor StepSizer::limited(const Tensor& size) const {
  return options_.max_step_size ? minimum(size, *options_.max_step_size) : size;
}

}  // namespace weft::detail
