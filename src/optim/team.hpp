#pragma once

// What optimisers and training need of the processes that train one model together. `distributed` provides it, so the
// library itself needs no MPI. All but `rank` and `size` are collective.

#include <functional>

#include "weft/optim/state.hpp"

namespace weft::detail {

/// Names, and what a rank has under each.
using Facts = std::vector<std::pair<std::string, std::string>>;

/// The shape, the dtype and the tie at each path.
Facts facts_of(const NamedLeaves& tree);

/// Tensors on their way to being averaged, which take their means' places.
struct Shares {
  Shares() = default;
  /// For the gradients that one optimiser is about to get.
  explicit Shares(const optim::State& state);

  void add(std::string path, Tensor& value) {
    facts.emplace_back(std::move(path), to_string(Spec{value.shape(), value.dtype()}));
    values.push_back(&value);
  }

  Facts facts;
  std::vector<Tensor*> values;
};

class Team {
 public:
  virtual ~Team() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;

  /// Throws on every rank, with the first difference, unless all give the same.
  virtual void require_same(std::string_view caller, const Facts& facts) = 0;
  virtual bool any(std::string_view caller, bool holds) = 0;
  virtual Leaves broadcast(std::string_view caller, const NamedLeaves& tree, int root) = 0;
  /// It can be traced. The values must be floating or complex, and those of a rank whose weight is 0 are not looked at.
  /// The ranks meet only when each has also computed `first`, so that none can fail at that afterwards.
  /// It returns the total of the weights.
  virtual Tensor average(std::string_view caller, const Shares& shares, const Tensor& weight, const Leaves& first) = 0;

  /// Calls `action`, which is not itself collective. If it throws, the next collective call of each other rank does
  /// too.
  /// Meanwhile the ranks also compare their `stamp`, which stands for values that were set from outside.
  virtual void guard(const std::function<void()>& action, std::size_t stamp = 0) = 0;

  /// Counts the optimisers that have been set up, so that one's gradients are never taken for another's.
  int optimisers = 0;
};

/// If the first rule has a Team, checks that all its ranks have this model. Throws if any other rule has one.
void join_team(Arrangement::Content& content);

/// Averages the gradients among `inputs`, which has for each leaf nothing, or its value and then its gradients.
void average_gradients(Team& team, const optim::State& state, std::vector<Leaves>& inputs);

/// That of the first rule, or null.
Team* team_of(const optim::State& state);

/// `Team::guard`, if there is a team.
inline void guarded(Team* team, const auto& action) { team != nullptr ? team->guard(std::cref(action)) : action(); }

}  // namespace weft::detail
