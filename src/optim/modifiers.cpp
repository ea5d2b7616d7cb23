#include "weft/optim/modifiers.hpp"

#include <cmath>

#include "backend/backend.hpp"
#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/tree/parameters.hpp"

namespace weft::optim {

namespace {

bool is_not_negative(double x) { return x >= 0; }

/// Squares of float32 cannot overflow in float64, which saves the pass that `joint_norm` spends on finding a scale.
Tensor norm_of(const ClipNorm& rule, const std::vector<Tensor>& gradients) {
  const auto is_narrow = [](const Tensor& g) {
    return g.dtype() == DType::f32 && detail::widest_float(g.device()) == DType::f64;
  };
  Tensor norm;
  if (rule.p == 2 && std::ranges::all_of(gradients, is_narrow)) {
    std::vector<Tensor> sums;
    for (const Tensor& g : gradients) sums.push_back(sum(square(g.to(DType::f64))));
    norm = sqrt(add_all(sums));
  } else {
    norm = detail::joint_norm(gradients, rule.p);
  }
  if (!rule.error_if_nonfinite) return norm;
  return norm *
         detail::require_in_range(isfinite(norm).to(DType::i64), 1, 2,
                                  "ClipNorm: the gradient holds an infinity or a NaN, so it has no norm to clip.");
}

}  // namespace

void WeightDecay::check() const { lambda.require_non_negative(); }

Update WeightDecay::apply(const Input& in) const { return {lambda * in.parameter + in.gradient}; }

void SignDecay::check() const { lambda.require_non_negative(); }

Update SignDecay::apply(const Input& in) const { return {lambda * sign(in.parameter) + in.gradient}; }

void ClipGrad::check() const { clip_value.require("0 or more", is_not_negative); }

Update ClipGrad::apply(const Input& in) const {
  return {clip(in.gradient, (-clip_value).like(in.gradient), clip_value.like(in.gradient))};
}

void ClipNorm::check() const {
  max_norm.require("0 or more", is_not_negative);
  if (std::isnan(p) || p <= 0) detail::fail("ClipNorm: p is {}, but must be positive.", p);
}

Tensor ClipNorm::survey(const std::vector<Tensor>& gradients) const {
  return per_leaf ? Tensor() : norm_of(*this, gradients);
}

Update ClipNorm::apply(const Input& in) const {
  const Number norm = per_leaf ? norm_of(*this, {in.gradient}) : in.surveyed;
  // In two halves, because the whole factor may be too small for float32 when the result is not.
  const Number root = sqrt(Number::of(minimum, max_norm / (norm + 1e-6), Number(1)));
  return {in.gradient * root * root};
}

void AccumGrad::check() const {
  n.require("a whole number, 1 or more", [](double x) { return std::isfinite(x) && x >= 1 && x == std::floor(x); });
}

Tree AccumGrad::init(const Tensor& parameter) { return {{"sum", zeros_like(parameter)}, {"count", scalar(0.0)}}; }

// It counts for itself, so that `n` can be adjusted at any time.
Update AccumGrad::apply(const Input& in) const {
  const Tensor sum = in.state.at("sum") + in.gradient;
  const Tensor count = in.state.at("count") + 1;
  const Tensor ready = count >= n.tensor();
  return {sum / Number(count), {{"sum", where(ready, 0, sum)}, {"count", where(ready, 0, count)}}, ready};
}

}  // namespace weft::optim
