#include "ode/step_size.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

/// The estimated error of a step grows with the fifth power of its size.
constexpr double kErrorExponent = 1.0 / 5;

/// One jump costs one miss, and a pulse that is as short as a step two. More in a row mean a pole.
constexpr int kMostMisses = 2;

void check_solve_options(const ode::SolveOptions& options) {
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

}  // namespace

StepSize StepSize::of(const Tensor& length) { return {length, zeros_like(length)}; }

Tensor StepSize::is_stuck() const { return misses > kMostMisses; }

StepSizer::StepSizer(const ode::SolveOptions& options, const VectorField& f, const Tensor& t, const Tensor& span,
                     const Leaves& y, const Leaves& slope)
    : options_(options), blocks_(f.blocks), span_(abs(span)) {
  check_solve_options(options);
  const Tensor& length = span_;
  const auto norm = [&](const Leaves& x) { return error_ratio(x, y, y); };
  const auto or_small = [&](const Tensor& size) { return where(size > 0 && isfinite(size), size, 1e-6 * length); };

  // An Euler step that changes y by a hundredth measures the second derivative.
  const Tensor state = norm(y), speed = norm(slope);
  const Tensor trial = minimum(or_small(where(state > 1e-5, 0.01 * state / speed, 0)), length / 2);
  Leaves change = RungeKuttaStep({{1, {1}}}, f, t, t + copysign(trial, span), y, slope).end_slope();
  for (std::size_t leaf = 0; leaf < y.size(); ++leaf) change[leaf] -= slope[leaf];
  const Tensor acceleration = norm(change) / trial;
  const Tensor estimate = or_small(minimum(100 * trial, pow(0.01 / maximum(speed, acceleration), kErrorExponent)));

  // A solution at rest has no error, so its steps would grow until they passed over whatever is to move it.
  const Tensor is_at_rest = (speed + acceleration * length) * length <= 1;
  const Tensor least = 100 * smallest(abs(t) + length);
  const Tensor at_rest = maximum(length / std::clamp<std::int64_t>(options.max_steps / 2, 1, 100), least);
  largest_ =
      options.max_step_size ? full_like(t, *options.max_step_size) : where(is_at_rest, at_rest, finfo(t.dtype()).max);
  const Tensor wanted =
      options.first_step_size ? full_like(t, *options.first_step_size) : where(is_at_rest, at_rest, estimate);
  const bool is_cautious = f.may_pulse && f.blocks > 1 && !options.first_step_size;
  first_ = minimum(maximum(is_cautious ? minimum(wanted, cautious_length()) : wanted, 100 * smallest(t)), largest_);
}

Tensor StepSizer::block_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const {
  Leaves squares;
  std::int64_t count = 0;
  for (std::size_t leaf = 0; leaf < y.size(); ++leaf) {
    const FloatInfo limits = finfo(y[leaf].dtype());
    const Tensor size = widened(maximum(abs(y[leaf]), abs(end[leaf])));
    const Tensor allowed = std::max(options_.atol, limits.smallest_normal) + std::max(options_.rtol, limits.eps) * size;
    // An infinite state would allow any error.
    squares.push_back(sum(where(isfinite(size), square(abs(error[leaf]) / allowed), size)));
    count += y[leaf].size();
  }
  return without_gradient(sqrt(add_all(squares) / std::max<std::int64_t>(count, 1))).to(span_.dtype());
}

Tensor StepSizer::error_ratio(const Leaves& error, const Leaves& y, const Leaves& end) const {
  std::array rest{error, y, end};
  const std::size_t count = y.size() / blocks_;
  Tensor largest;
  while (!rest[0].empty()) {
    const Tensor own = block_ratio(take_front(rest[0], count), take_front(rest[1], count), take_front(rest[2], count));
    largest = largest.defined() ? maximum(largest, own) : own;
  }
  return largest;
}

std::pair<Tensor, StepSize> StepSizer::judge(const StepSize& size, const Tensor& from, const Tensor& to,
                                             const Tensor& ratio) const {
  constexpr double kLeast = 0.2, kMost = 10, kSafety = 0.9;
  const Tensor least = smallest(from);
  const Tensor is_miss = !(ratio <= 1) && size.length <= least;
  // Where the time is coarse beside the span, even one such step would spoil the result.
  const Tensor is_forced = is_miss && isfinite(ratio) && least * 1000 <= span_;
  const Tensor is_accepted = ratio <= 1 || is_forced;
  const Tensor misses = where(
      ratio <= 1, 0, where(is_miss, size.misses + where(is_forced, 1, full_like(least, kMostMisses + 1)), size.misses));

  const Tensor factor = where(isnan(ratio), kLeast, clip(kSafety * pow(ratio, -kErrorExponent), kLeast, kMost));
  const Tensor length = maximum(minimum(abs(to - from) * factor, largest_), smallest(where(is_accepted, to, from)));
  return {is_accepted, {length, misses}};
}

Tensor StepSizer::keeping_digits(const Tensor& length, const Leaves& error, const Leaves& size) const {
  Tensor ratio = zeros_like(length);
  for (std::size_t leaf = 0; leaf < error.size(); ++leaf) {
    if (error[leaf].size() == 0) continue;
    const Tensor allowed = max(abs(size[leaf])) * std::max(100 * options_.rtol, 1e-4);
    ratio = maximum(ratio, mul_or_zero(max(abs(error[leaf])), 1 / widened(allowed)).to(ratio.dtype()));
  }
  return maximum(length * where(ratio < 1, pow(ratio, -kErrorExponent), 1), cautious_length());
}

Tensor StepSizer::smallest(const Tensor& t) {
  const FloatInfo limits = finfo(t.dtype());
  return 4 * limits.eps * abs(t) + limits.smallest_normal / limits.eps;
}

}  // namespace weft::detail
