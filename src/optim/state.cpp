#include "weft/optim/state.hpp"

#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/transform/jit.hpp"

namespace weft::detail {

optim::State Optimiser::setup(const optim::Rule& rule, NamedLeaves params) {
  const RuleDefinition& definition = weft_definition(rule);
  optim::State state;
  state.apply_ = definition.apply;
  state.hyperparameters_ = definition.hyperparameters;
  state.step_ = zeros({}, DType::i64);
  state.paths_ = std::move(params.paths);
  for (const Tensor& leaf : params.leaves) {
    state.moments_.push_back(is_floating(leaf.dtype()) ? definition.init(leaf) : Tree());
  }
  return to_device(state, common_device("optim::setup", params.leaves));
}

std::pair<optim::State, Leaves> Optimiser::update(const optim::State& state, const NamedLeaves& params,
                                                  const NamedLeaves& gradients) {
  if (state.apply_ == nullptr) fail("optim::update: the state is empty. Make one with optim::setup.");
  require_same_paths("optim::update (the state and the parameters)", state.paths_, params.paths);
  require_same_paths("optim::update (the parameters and the gradients)", params.paths, gradients.paths);
  for (std::size_t index = 0; index < params.leaves.size(); ++index) {
    const Tensor& parameter = params.leaves[index];
    const auto require_like = [&](const char* role, const Tensor& other) {
      if (other.shape() == parameter.shape() && other.dtype() == parameter.dtype()) return;
      fail("optim::update: the parameter \"{}\" is {}, but its {} is {}.", params.paths[index], parameter.spec(), role,
           other.spec());
    };
    require_like("gradient", gradients.leaves[index]);
    for_each_leaf(state.moments_[index], [&](const Tensor& moment) { require_like("state", moment); });
  }

  // Compiled, each leaf takes one pass, and moments that decay to nothing do not linger as slow denormals.
  static const auto& step = *new auto(jit([](optim::State next, Leaves values, const Leaves& slopes) {
    next.step_ += 1;
    for (std::size_t index = 0; index < values.size(); ++index) {
      if (!is_floating(values[index].dtype())) continue;
      RuleOutput out =
          next.apply_({next.hyperparameters_, next.step_, next.moments_[index], values[index], slopes[index]});
      next.moments_[index] = std::move(out.state);
      values[index] -= out.change;
    }
    return std::pair{std::move(next), std::move(values)};
  }));
  return step(state, params.leaves, gradients.leaves);
}

}  // namespace weft::detail
