#pragma once

#include "weft/optim/rule.hpp"
#include "weft/tree/tools.hpp"

namespace weft {

namespace detail {
struct Optimiser;
}  // namespace detail

namespace optim {

/// A rule's memory for one tree of parameters. It is a tree itself, so it passes through `jit` and `to_device`.
/// Hyperparameters are among its tensors.
class State {
 public:
  /// The number of updates so far.
  const Tensor& step() const { return step_; }

 private:
  friend struct detail::Optimiser;

  detail::RuleOutput (*apply_)(const detail::RuleInput&) = nullptr;
  Tree hyperparameters_;
  Tensor step_;
  std::vector<std::string> paths_;
  std::vector<Tree> moments_;  // one per leaf of the parameters

 public:
  WEFT_FIELDS(apply_, hyperparameters_, step_, paths_, moments_)
};

}  // namespace optim

namespace detail {

struct Optimiser {
  static optim::State setup(const optim::Rule& rule, NamedLeaves params);
  static std::pair<optim::State, Leaves> update(const optim::State& state, const NamedLeaves& params,
                                                const NamedLeaves& gradients);
};

}  // namespace detail

namespace optim {

/// The starting state for any tree of parameters. Only floating tensors are trained.
template <class T>
State setup(const Rule& rule, const T& params) {
  return detail::Optimiser::setup(rule, detail::named_leaves(params));
}

/// One step: the next state and the next parameters. The arguments are unchanged.
template <class T>
std::pair<State, T> update(const State& state, const T& params, const T& gradients) {
  auto [next, leaves] = detail::Optimiser::update(state, detail::named_leaves(params), detail::named_leaves(gradients));
  return {std::move(next), detail::unflatten(params, leaves)};
}

}  // namespace optim

}  // namespace weft
