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
  const Tensor sum = square(in.gradient) + in.state.at("sum");
  return {in.gradient / (sqrt(sum) + eps) * lr, {{"sum", sum}}};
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
  Tensor spread = running_square(in.state.at("variance"), in.gradient, alpha);
  Tree state{{"variance", spread}};
  if (centered) {
    state.set("mean", running_mean(in.state.at("mean"), in.gradient, alpha));
    // For a steady gradient, rounding can take the difference below 0.
    spread = maximum(spread - square(state.at("mean")), 0);
  }
  return {in.gradient / (sqrt(spread) + eps) * lr, state};
}

void AdaDelta::check() const {
  lr.require_non_negative();
  rho.require_fraction();
  eps.require_non_negative();
}

Tree AdaDelta::init(const Tensor& parameter) { return zero_state(parameter, {"variance", "squared_change"}); }

Update AdaDelta::apply(const Input& in) const {
  const Tensor variance = running_square(in.state.at("variance"), in.gradient, rho);
  const Tensor squared_change = in.state.at("squared_change");
  const Tensor delta = sqrt((squared_change + eps) / (variance + eps)) * in.gradient;
  return {lr * delta, {{"variance", variance}, {"squared_change", running_square(squared_change, delta, rho)}}};
}

}  // namespace weft::optim
