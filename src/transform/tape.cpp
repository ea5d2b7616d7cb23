#include "weft/transform/tape.hpp"

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "transform/derivative.hpp"
#include "transform/seeds.hpp"

namespace weft {

using detail::fail;
using detail::Scope;

namespace {

const detail::Node& variable_node(const Tensor& x) {
  const detail::Node& node = detail::node_of(x);
  if (!detail::is_variable(node, *Scope::tape())) {
    fail("gradients: this {} is not a variable. Ask with the tensor that `variable` returned.", x.spec());
  }
  return node;
}

Tensor seed_for(const Tensor& result, const Tensor& seed) {
  if (!seed.defined()) {
    if (result.size() == 1)
      return is_integer(result.dtype()) ? ones_like(result) : detail::loss_seed("gradients", result);
    fail("gradients: the result has shape {}. Reduce it to one number, or give a seed of that shape.", result.shape());
  }
  if (seed.shape() != result.shape()) {
    fail("gradients: the seed has shape {}, but the result has shape {}.", seed.shape(), result.shape());
  }
  return seed.to(result.dtype());
}

}  // namespace

Tensor detail::tape_variable(const Tensor& x) {
  if (x.dtype() == DType::boolean) fail("variable: bool has no derivative. Convert it with Tensor::to.");
  return make_variable(x, Scope::tape(), kTapeVariable);
}

bool Gradients::reached(const Tensor& variable) const { return found_.contains(&variable_node(variable)); }

Tensor Gradients::gradient_of(const Tensor& variable) const {
  const auto found = found_.find(&variable_node(variable));
  return found != found_.end() ? found->second.second : detail::finished({}, {variable})[0];
}

Gradients gradients(Tensor result, const GradientOptions& options) {
  const detail::TapePause pause(!options.record);
  const Tensor seed = seed_for(result, options.seed);
  detail::Leaves outputs;
  outputs.push_back(std::move(result));
  Gradients store;
  for (const auto& [variable, cotangent] : detail::reverse_pass(*Scope::tape(), std::move(outputs), {seed})) {
    store.found_[&detail::node_of(variable)] = {variable, detail::finished({cotangent}, {variable})[0]};
  }
  return store;
}

}  // namespace weft
