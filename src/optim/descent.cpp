#include "weft/optim/descent.hpp"

#include <cmath>

#include "optim/averages.hpp"
#include "optim/number.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::optim {

using detail::running_mean;
using detail::zero_state;

void Descent::check() const { lr.require_non_negative(); }

Update Descent::apply(const Input& in) const { return {lr * in.gradient}; }

void Momentum::check() const {
  lr.require_non_negative();
  momentum.require_non_negative();
}

Tree Momentum::init(const Tensor& parameter) { return zero_state(parameter, {"velocity"}); }

Update Momentum::apply(const Input& in) const {
  const Tensor velocity = momentum * in.state.at("velocity") + in.gradient;
  return {lr * velocity, {{"velocity", velocity}}};
}

void Nesterov::check() const { Momentum{lr, momentum}.check(); }

Tree Nesterov::init(const Tensor& parameter) { return zero_state(parameter, {"velocity"}); }

Update Nesterov::apply(const Input& in) const {
  const Tensor velocity = momentum * in.state.at("velocity") + in.gradient;
  return {lr * (momentum * velocity + in.gradient), {{"velocity", velocity}}};
}

void Rprop::check() const {
  lr.require_non_negative();
  eta_minus.require("in (0, 1)", [](double x) { return x > 0 && x < 1; });
  eta_plus.require("finite and above 1", [](double x) { return std::isfinite(x) && x > 1; });
  min_size.require_non_negative();
  max_size.require("positive", [](double x) { return x > 0; });
  detail::NumberAccess::named(max_size - min_size, "Rprop: max_size - min_size").require("0 or more", [](double x) {
    return x >= 0;
  });
}

Tree Rprop::init(const Tensor& parameter) const {
  return {{"direction", zeros_like(parameter)}, {"size", broadcast_to(lr.like(parameter), parameter.shape())}};
}

Update Rprop::apply(const Input& in) const {
  const Tensor& g = in.gradient;
  const Tensor agreement = sign(g) * in.state.at("direction");
  const Tensor factor = where(agreement > 0, eta_plus.like(g), where(agreement < 0, eta_minus.like(g), 1));
  const Tensor size = clip(in.state.at("size") * factor, min_size.like(g), max_size.like(g));
  const Tensor direction = where(agreement < 0, 0, sign(g));
  return {size * direction, {{"direction", direction}, {"size", size}}};
}

void Lion::check() const {
  lr.require_non_negative();
  beta1.require_fraction();
  beta2.require_fraction();
}

Tree Lion::init(const Tensor& parameter) { return zero_state(parameter, {"mean"}); }

Update Lion::apply(const Input& in) const {
  const Tensor mean = in.state.at("mean");
  return {lr * sign(running_mean(mean, in.gradient, beta1)), {{"mean", running_mean(mean, in.gradient, beta2)}}};
}

}  // namespace weft::optim
