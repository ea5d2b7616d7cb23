#include "weft/optim/adam.hpp"

#include "ops/axes.hpp"
#include "optim/averages.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/tree/tools.hpp"

namespace weft::optim {

using detail::running_mean;
using detail::running_square;
using detail::zero_state;

namespace {

Adam as_adam(const auto& rule) { return {rule.lr, rule.beta1, rule.beta2, rule.eps}; }

struct Averages {
  Tensor mean;
  Tensor variance;

  /// A variance that would overflow stops at the largest number, and the mean where it then gives a step of `lr`. That
  /// costs less than `fitting_gradient`.
  Averages(const Adam& adam, const Input& in) {
    const double largest = detail::nearly_largest(in.gradient);
    const Number bound =
        std::sqrt(largest) * one_minus_pow(adam.beta1, in.count) / sqrt(one_minus_pow(adam.beta2, in.count));
    mean = detail::confined(running_mean(in.state.at("mean"), in.gradient, adam.beta1), bound.like(in.gradient));
    variance = detail::confined(running_square(in.state.at("variance"), in.gradient, adam.beta2), largest);
  }

  Tree state() const { return {{"mean", mean}, {"variance", variance}}; }
  Tree state(std::string_view name, const Tensor& more) const {
    Tree all = state();
    all.set(name, more);
    return all;
  }
};

/// lr M / (sqrt(V) + eps). Both bias corrections go into two Numbers, which leaves one square root and one division
/// per element.
Tensor corrected(const Adam& adam, const Number& count, const Tensor& mean, const Tensor& variance) {
  const Number root = sqrt(one_minus_pow(adam.beta2, count));
  const Number rate = adam.lr * root / one_minus_pow(adam.beta1, count);
  return mean / (sqrt(variance) + adam.eps * root) * rate;
}

}  // namespace

void Adam::check() const {
  lr.require_non_negative();
  beta1.require_fraction();
  beta2.require_fraction();
  eps.require_non_negative();
}

Tree Adam::init(const Tensor& parameter) { return zero_state(parameter, {"mean", "variance"}); }

Update Adam::apply(const Input& in) const {
  const Averages next(*this, in);
  return {corrected(*this, in.count, next.mean, next.variance), next.state()};
}

void LazyAdam::check() const { as_adam(*this).check(); }

Tree LazyAdam::init(const Tensor& parameter) { return Adam::init(parameter); }

Update LazyAdam::apply(const Input& in) const {
  const Update adam = as_adam(*this).apply(in);
  const Tensor is_used =
      any(in.gradient != 0, detail::axes_in(detail::all_axes(in.gradient.rank()) & ~1U), {.keepdims = true});
  const auto if_used = [&](const Tensor& next, const Tensor& before) { return where(is_used, next, before); };
  return {where(is_used, adam.change, 0), tree_map(if_used, adam.state, in.state)};
}

void AdamW::check() const {
  as_adam(*this).check();
  weight_decay.require_non_negative();
}

Tree AdamW::init(const Tensor& parameter) { return Adam::init(parameter); }

Update AdamW::apply(const Input& in) const {
  const Update adam = as_adam(*this).apply(in);
  return {in.parameter * (couple ? lr * weight_decay : weight_decay) + adam.change, adam.state};
}

void AMSGrad::check() const { as_adam(*this).check(); }

Tree AMSGrad::init(const Tensor& parameter) { return zero_state(parameter, {"mean", "variance", "largest"}); }

Update AMSGrad::apply(const Input& in) const {
  const Averages next(as_adam(*this), in);
  const Tensor largest = maximum(in.state.at("largest"), next.variance);
  return {corrected(as_adam(*this), in.count, next.mean, largest), next.state("largest", largest)};
}

void AdaMax::check() const { as_adam(*this).check(); }

Tree AdaMax::init(const Tensor& parameter) { return zero_state(parameter, {"mean", "largest"}); }

Update AdaMax::apply(const Input& in) const {
  const Tensor mean = running_mean(in.state.at("mean"), in.gradient, beta1);
  const Tensor largest = maximum(beta2 * in.state.at("largest"), abs(in.gradient) + eps);
  return {mean / largest * (lr / one_minus_pow(beta1, in.count)), {{"mean", mean}, {"largest", largest}}};
}

void NAdam::check() const {
  as_adam(*this).check();
  momentum_decay.require_non_negative();
}

Tree NAdam::init(const Tensor& parameter) {
  Tree state = Adam::init(parameter);
  state.set("product", scalar(1.0));
  return state;
}

Update NAdam::apply(const Input& in) const {
  const auto mu = [&](const Number& count) { return beta1 * (1 - pow(0.96, count * momentum_decay) / 2); };
  const Number now = mu(in.count);
  const Number ahead = mu(in.count + 1);
  const Number product = Number(in.state.at("product")) * now;
  const Tensor gradient = detail::fitting_gradient(in.state.at("variance"), in.gradient, beta2);
  const Averages next(as_adam(*this), {in.parameter, gradient, in.state, in.count, in.extra, in.surveyed});
  const Tensor mean = next.mean * (ahead / (1 - product * ahead)) + gradient * ((1 - now) / (1 - product));
  const Number root = sqrt(one_minus_pow(beta2, in.count));
  return {mean / (sqrt(next.variance) + eps * root) * (lr * root), next.state("product", product.tensor())};
}

void RAdam::check() const { as_adam(*this).check(); }

Tree RAdam::init(const Tensor& parameter) { return Adam::init(parameter); }

Update RAdam::apply(const Input& in) const {
  const Number power = pow(beta2, in.count);
  const Number limit = 2 / (1 - beta2) - 1;
  const Number r = limit - 2 * in.count * power / (1 - power);
  const Number gain = sqrt((r - 4) * (r - 2) * limit / ((limit - 4) * (limit - 2) * r) * (1 - power));
  const Averages next(as_adam(*this), in);
  const Tensor scale = where(r.tensor() > 5, gain / (sqrt(next.variance) + eps), 1);
  return {next.mean * scale * (lr / one_minus_pow(beta1, in.count)), next.state()};
}

void OAdam::check() const { as_adam(*this).check(); }

Tree OAdam::init(const Tensor& parameter) { return zero_state(parameter, {"mean", "variance", "previous"}); }

Update OAdam::apply(const Input& in) const {
  const Averages next(as_adam(*this), in);
  const Tensor change = corrected(as_adam(*this), in.count, next.mean, next.variance);
  return {2 * change - in.state.at("previous"), next.state("previous", change)};
}

void AdaBelief::check() const { as_adam(*this).check(); }

Tree AdaBelief::init(const Tensor& parameter) { return Adam::init(parameter); }

Update AdaBelief::apply(const Input& in) const {
  const Tensor gradient = detail::fitting_gradient(in.state.at("variance"), in.gradient, beta2);
  const Tensor mean = running_mean(in.state.at("mean"), gradient, beta1);
  const Tensor variance =
      minimum(running_square(in.state.at("variance"), gradient - mean, beta2) + eps, detail::nearly_largest(mean));
  return {corrected(as_adam(*this), in.count, mean, variance), {{"mean", mean}, {"variance", variance}}};
}

}  // namespace weft::optim
