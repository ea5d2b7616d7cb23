#include "weft/optim/schedules.hpp"

#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "optim/number.hpp"

namespace weft::optim {

using detail::as_step;
using detail::fail;

namespace {

void require_positive(std::string_view field, double value) {
  if (!std::isfinite(value) || value <= 0) fail("{} is {}, but must be finite and positive.", field, value);
}

void require_non_negative(std::string_view field, double value) {
  if (!std::isfinite(value) || value < 0) fail("{} is {}, but must be finite and not negative.", field, value);
}

/// From `start` at t = 0 to `end` at t = length, and level outside.
Tensor half_cosine(double start, double end, const Tensor& t, double length) {
  const Tensor progress = length > 0 ? clip(t / length, 0, 1) : (t >= length).to(t.dtype());
  return end + (start - end) / 2 * (cos(std::numbers::pi * progress) + 1);
}

}  // namespace

Tensor StepDecay::operator()(const Operand& t) const {
  require_non_negative("StepDecay: start", start);
  require_positive("StepDecay: step_size", static_cast<double>(step_size));
  require_positive("StepDecay: gamma", gamma);
  return start * weft::pow(gamma, floor(as_step(t) / step_size));
}

Tensor ExponentialDecay::operator()(const Operand& t) const {
  require_non_negative("ExponentialDecay: start", start);
  require_positive("ExponentialDecay: gamma", gamma);
  return start * weft::pow(gamma, as_step(t));
}

Tensor CosineDecay::operator()(const Operand& t) const {
  require_non_negative("CosineDecay: start", start);
  require_positive("CosineDecay: steps", static_cast<double>(steps));
  require_non_negative("CosineDecay: end", end);
  return half_cosine(start, end, as_step(t), static_cast<double>(steps));
}

Tensor WarmUp::operator()(const Operand& t) const {
  require_non_negative("WarmUp: start", start);
  require_non_negative("WarmUp: steps", static_cast<double>(steps));
  detail::NumberAccess::named(then, "WarmUp: then").require_non_negative();
  const Tensor step = as_step(t);
  const Tensor later = then.at(maximum(step - steps, 0)).to(step.dtype());
  return where(step < steps, start + (later - start) * step / std::max<std::int64_t>(steps, 1), later);
}

Tensor OneCycle::operator()(const Operand& t) const {
  require_non_negative("OneCycle: peak", peak);
  require_positive("OneCycle: steps", static_cast<double>(steps));
  require_positive("OneCycle: div_factor", div_factor);
  require_positive("OneCycle: final_div_factor", final_div_factor);
  if (std::isnan(pct_start) || pct_start < 0 || pct_start > 1) {
    fail("OneCycle: pct_start is {}, but must be in [0, 1].", pct_start);
  }
  const Tensor step = as_step(t);
  const double top = pct_start * static_cast<double>(steps) - 1;
  const double first = peak / div_factor;
  return where(step <= top, half_cosine(first, peak, step, top),
               half_cosine(peak, first / final_div_factor, step - top, static_cast<double>(steps) - 1 - top));
}

}  // namespace weft::optim
