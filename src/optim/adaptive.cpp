#include "weft/optim/adaptive.hpp"

#include "optim/averages.hpp"

namespace weft::optim {

using detail::running_mean;
using detail::running_square;
using detail::zero_state;

void AdaGrad::check() const {
  lr.require_non_negative();
  eps.require_non_negative();
}

Tree AdaGrad::init(const Tensor& parameter) { return zero_state(parameter, {"sum"}); }

Update AdaGrad::apply(const Input& in) const {
  const Tensor before = in.state.at("sum");
  const Tensor gradient = detail::within_squares(in.gradient, square(in.gradient));
  const Tensor sum = minimum(square(gradient) + before, detail::nearly_largest(before));
  return {gradient / (sqrt(sum) + eps) * lr, {{"sum", sum}}};
}

void RMSProp::check() const {
  lr.require_non_negative();
  alpha.require_fraction();
  eps.require_non_negative();
}

Tree RMSProp::init(const Tensor& parameter) const {
  return centered ? zero_state(parameter, {"variance", "mean"}) : zero_state(parameter, {"variance"});
}

Update RMSProp::apply(const Input& in) const {
  const Tensor gradient = detail::fitting_gradient(in.state.at("variance"), in.gradient, alpha);
  Tensor spread = running_square(in.state.at("variance"), gradient, alpha);
  Tree state{{"variance", spread}};
  if (centered) {
    state.set("mean", running_mean(in.state.at("mean"), gradient, alpha));
    // For a steady gradient, rounding can take the difference below 0.
    spread = maximum(spread - square(state.at("mean")), 0);
  }
  return {gradient / (sqrt(spread) + eps) * lr, state};
}

void AdaDelta::check() const {
  lr.require_non_negative();
  rho.require_fraction();
  eps.require_non_negative();
}

Tree AdaDelta::init(const Tensor& parameter) { return zero_state(parameter, {"variance", "squared_change"}); }

Update AdaDelta::apply(const Input& in) const {
  const Tensor gradient = detail::fitting_gradient(in.state.at("variance"), in.gradient, rho);
  const Tensor variance = running_square(in.state.at("variance"), gradient, rho);
  const Tensor squared_change = in.state.at("squared_change");
  const Tensor delta = gradient / sqrt(variance + eps) * sqrt(squared_change + eps);
  return {lr * delta, {{"variance", variance}, {"squared_change", running_square(squared_change, delta, rho)}}};
}

}  // namespace weft::optim
