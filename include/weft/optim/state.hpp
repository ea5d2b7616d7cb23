#pragma once

#include "weft/optim/rule.hpp"
#include "weft/tree/paths.hpp"
#include "weft/tree/tools.hpp"

namespace weft {

namespace detail {

struct Optimiser;
class TraceCache;

/// All of an optimiser's state but its tensors: which rules each parameter has, and which are frozen.
class Arrangement {
 public:
  struct Content;

  Arrangement() = default;
  explicit Arrangement(Content content);

  /// Keeps the compiled updates.
  void set_content(Content content);

  /// Throws if there is none.
  const Content& content(std::string_view caller) const;
  std::string_view number_path(std::size_t index) const;
  std::string_view moment_path(std::size_t index) const;

  /// The rules and schedules in words, for a file to be checked against.
  std::string weft_file_note() const;

  bool operator==(const Arrangement& other) const;

 private:
  friend struct Optimiser;

  std::shared_ptr<const Content> content_;
  /// The compiled updates. They hold the user's rules, so they must go with the last State that can use them.
  std::shared_ptr<TraceCache> updates_;
};

}  // namespace detail

namespace optim {

/// A rule's memory for one tree of parameters. It is a tree itself, so it passes through `jit` and `to_device`.
/// Hyperparameters are among its tensors.
class State {
 public:
  /// The number of calls of `update` so far, as an int64.
  const Tensor& step() const;

  /// The float64 value that the next update will use, in the first rule and parameter at `path` that have `name`.
  Tensor hyperparameter(std::string_view name, const PathFilter& path = "") const;

 private:
  friend struct detail::Optimiser;
  friend struct detail::TreeTraits<State>;

  detail::Arrangement arrangement_;
  detail::Leaves numbers_;
  std::vector<Tree> moments_;
};

/// A line per parameter, with its rules, their hyperparameters, and whether it is frozen.
std::string to_string(const State& state);
std::ostream& operator<<(std::ostream& out, const State& state);

}  // namespace optim

namespace detail {

template <>
struct TreeTraits<optim::State> {
  static void walk(auto& state, auto& visitor) {
    visitor.value(state.arrangement_);
    for (std::size_t index = 0; index < state.numbers_.size(); ++index) {
      visitor.child(state.arrangement_.number_path(index), state.numbers_[index]);
    }
    for (std::size_t index = 0; index < state.moments_.size(); ++index) {
      visitor.child(state.arrangement_.moment_path(index), state.moments_[index]);
    }
  }
};

optim::State set_up_optimiser(const optim::Rule& rule, const NamedLeaves& params);
/// For each leaf that `state` was set up for, its position in `params`. Throws unless those are alike.
std::vector<std::size_t> require_optimiser_for(std::string_view caller, const optim::State& state,
                                               const NamedLeaves& params);
/// A Trainer's gradients are the same on every rank already, and nothing differentiates its update.
std::pair<optim::State, Leaves> run_optimiser(const optim::State& state, const NamedLeaves& params,
                                              const std::vector<NamedLeaves>& gradients, bool is_trainers = false);

}  // namespace detail

namespace optim {

/// The starting state for the parameters of any tree. Bad hyperparameters are refused here.
template <class T>
State setup(const Rule& rule, const T& params) {
  return detail::set_up_optimiser(rule, detail::named_leaves(params));
}

/// One step: the next state and the next parameters. The arguments are unchanged.
///
/// A parameter whose gradient is an undefined Tensor is skipped, as a frozen one is. Further trees like the gradients
/// reach the rule as `Input::extra`.
template <class T, std::same_as<T>... Extra>
std::pair<State, T> update(const State& state, const T& params, const T& gradients, const Extra&... extra) {
  auto [next, leaves] = detail::run_optimiser(state, detail::named_leaves(params),
                                              {detail::named_leaves(gradients), detail::named_leaves(extra)...});
  return {std::move(next), detail::unflatten(params, leaves)};
}

/// A frozen parameter keeps its value and its state, and no rule sees its gradient. A compiled step is traced again for
/// each set of frozen parameters, and does not compute their gradients.
State freeze(const State& state, const PathFilter& path = "");
State thaw(const State& state, const PathFilter& path = "");

using Hyperparameters = std::vector<std::pair<std::string, Number>>;

/// Sets hyperparameters, in every rule that has their names, and keeps all else. A name that no rule has is an error.
/// Only a change to or from a schedule makes a compiled step trace again.
State adjust(const State& state, const Hyperparameters& values);
State adjust(const State& state, const PathFilter& path, const Hyperparameters& values);

}  // namespace optim

}  // namespace weft
