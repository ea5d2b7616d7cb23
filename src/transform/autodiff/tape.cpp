#include "weft/transform/tape.hpp"

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "transform/autodiff/derivative.hpp"
#include "transform/autodiff/seeds.hpp"

namespace weft {

using detail::fail;
using detail::Scope;

struct detail::PassCuts {
  CutSet of_result;
  /// Null if the gradients are recorded.
  std::shared_ptr<const Cut> of_gradients{};
};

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

void Gradients::require_uncut(const detail::Node& variable) const {
  const detail::Cut* cut = cuts_ != nullptr ? cuts_->of_result.find(variable) : nullptr;
  if (cut == nullptr) return;
  if (cut->cause == detail::Cut::Cause::unrecorded_gradient) {
    fail(
        "gradients: the result was computed from a gradient in this variable, which was not recorded. Take that one "
        "with {{.record = true}} to differentiate it, or pass it through stop_gradient to hold it constant.");
  }
  fail(
      "backward: the result was computed from what a tree tool, such as tree_dot, gave for this Variable, and the tape "
      "does not pass through those. Use typed ops or grad, or pass the value through stop_gradient to hold it "
      "constant.");
}

bool Gradients::reached(const Tensor& variable) const {
  require_uncut(variable_node(variable));
  return found_.contains(&detail::node_of(variable));
}

detail::Leaves Gradients::gradients_of(const detail::Leaves& variables, const detail::Flags& chosen) const {
  detail::Leaves derivatives;
  for (const Tensor& variable : variables) {
    if (!chosen[derivatives.size()] || !reached(variable)) {
      derivatives.push_back(detail::finished({}, {variable})[0]);
      continue;
    }
    Tensor& gradient = derivatives.emplace_back(found_.at(&detail::node_of(variable)).second);
    if (cuts_->of_gradients == nullptr) continue;
    detail::CutSet cuts = detail::node_of(gradient).cuts;
    cuts.add(cuts_->of_gradients);
    gradient = detail::with_cuts(gradient, std::move(cuts));
  }
  return derivatives;
}

Gradients gradients(Tensor result, const GradientOptions& options) {
  const detail::TapePause pause(!options.record);
  const Tensor seed = seed_for(result, options.seed);
  detail::PassCuts cuts{detail::node_of(result).cuts};
  detail::Cut unrecorded{detail::Cut::Cause::unrecorded_gradient, {}};
  detail::Leaves outputs;
  outputs.push_back(std::move(result));
  Gradients store;
  for (const auto& [variable, cotangent] : detail::reverse_pass(*Scope::tape(), std::move(outputs), {seed})) {
    store.found_[&detail::node_of(variable)] = {variable, detail::finished({cotangent}, {variable})[0]};
    unrecorded.variables.emplace_back(detail::TensorAccess::pointer(variable));
  }
  if (!options.record) cuts.of_gradients = std::make_shared<detail::Cut>(std::move(unrecorded));
  store.cuts_ = std::make_shared<detail::PassCuts>(std::move(cuts));
  return store;
}

}  // namespace weft
