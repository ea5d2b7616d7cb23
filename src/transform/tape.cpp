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

detail::Leaves detail::tape_variables(Leaves leaves, const Flags& chosen) {
  for (std::size_t leaf = 0; leaf < leaves.size(); ++leaf) {
    if (!chosen[leaf]) continue;
    if (leaves[leaf].dtype() == DType::boolean) fail("variable: bool has no derivative. Convert it with Tensor::to.");
    leaves[leaf] = make_variable(leaves[leaf], Scope::tape(), kTapeVariable);
  }
  return leaves;
}

bool Gradients::reached(const Tensor& variable) const { return found_.contains(&variable_node(variable)); }

detail::Leaves Gradients::gradients_of(const detail::Leaves& variables, const detail::Flags& chosen) const {
  detail::Leaves derivatives;
  for (const Tensor& variable : variables) {
    const auto found = chosen[derivatives.size()] ? found_.find(&variable_node(variable)) : found_.end();
    derivatives.push_back(found != found_.end() ? found->second.second : detail::finished({}, {variable})[0]);
  }
  return derivatives;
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
