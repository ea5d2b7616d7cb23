#include "weft/optim/adam.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::optim {

namespace {

Tree init(const Tensor& parameter) { return {{"mean", zeros_like(parameter)}, {"variance", zeros_like(parameter)}}; }

detail::RuleOutput apply(const detail::RuleInput& in) {
  const Tensor& g = in.gradient;
  const Tensor beta1 = in.hyperparameters.at("beta1");
  const Tensor beta2 = in.hyperparameters.at("beta2");
  const auto narrow = [&](const Tensor& number) { return number.to(g.dtype()); };
  // Both bias corrections go into two numbers, which leaves one square root and one division per element.
  const Tensor root = sqrt(1 - pow(beta2, in.step));
  const Tensor rate = narrow(in.hyperparameters.at("lr") * root / (1 - pow(beta1, in.step)));
  const Tensor eps = narrow(in.hyperparameters.at("eps") * root);

  const Tensor old_mean = in.state.at("mean");
  const Tensor mean = (g - old_mean) * narrow(1 - beta1) + old_mean;
  const Tensor fresh = square(g) * narrow(1 - beta2);
  const Tensor variance = in.state.at("variance") * narrow(beta2) + fresh;
  return {{{"mean", mean}, {"variance", variance}}, mean / (sqrt(variance) + eps) * rate};
}

}  // namespace

detail::RuleDefinition weft_define_rule(const Adam& adam) {
  for (const auto& [name, value] : {std::pair{"lr", adam.lr}, {"eps", adam.eps}}) {
    if (!std::isfinite(value) || value < 0)
      detail::fail("Adam: {} is {}, but must be finite and not negative.", name, value);
  }
  for (const auto& [name, value] : {std::pair{"beta1", adam.beta1}, {"beta2", adam.beta2}}) {
    if (std::isnan(value) || value < 0 || value >= 1)
      detail::fail("Adam: {} is {}, but must be in [0, 1).", name, value);
  }
  return {{{"lr", scalar(adam.lr)},
           {"beta1", scalar(adam.beta1)},
           {"beta2", scalar(adam.beta2)},
           {"eps", scalar(adam.eps)}},
          init,
          apply};
}

}  // namespace weft::optim
