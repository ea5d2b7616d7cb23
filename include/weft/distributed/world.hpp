#pragma once

#include <functional>

#include "weft/data/batches.hpp"

namespace weft {

namespace detail {
class Team;
class MpiTeam;
}  // namespace detail

namespace distributed {

/// `mean` leaves integer and bool tensors as they are. On bools, `sum` and `max` are "or", and `min` is "and".
enum class Reduction : std::uint8_t { sum, mean, min, max };

/// The processes of one job. Copies are the same World, and one thread at a time may use it.
///
/// Each member but `rank`, `size` and `shard` is collective: all ranks must call them, in the same order, on trees with
/// the same paths, shapes, dtypes and ties. If they do not, or a rank has left, the call throws a weft::Error on every
/// rank that makes it. Only tensors travel, and they come back on the devices that they were on.
class World {
 public:
  /// All processes of the job. It starts MPI unless the host has, and then also ends it when the program exits.
  /// The first call waits for all ranks, and later ones give the same World.
  World();
  /// The processes of one of the host's communicators, given as `MPI_Comm_c2f(communicator)`. Each call waits for all
  /// of them, and makes a new World.
  static World join(int communicator);

  /// From 0.
  int rank() const;
  int size() const;
  /// This rank's share of each batch, for `data::batches`.
  data::Shard shard() const { return {rank(), size()}; }

  void barrier() const;

  /// `tree` with the tensors that `root` has.
  template <class T = Tree>
  T broadcast(const T& tree, int root = 0) const {
    return detail::unflatten(tree, broadcast_leaves(detail::named_leaves(tree), root));
  }

  /// Combines the ranks' tensors, element by element. If there is a `root`, the others get their own back.
  template <class T = Tree>
  T reduce(const T& tree, Reduction reduction = Reduction::sum, std::optional<int> root = {}) const {
    return detail::unflatten(tree, reduce_leaves(detail::named_leaves(tree), reduction, root));
  }
  template <class T = Tree>
  T sum(const T& tree) const {
    return reduce(tree, Reduction::sum);
  }
  template <class T = Tree>
  T mean(const T& tree) const {
    return reduce(tree, Reduction::mean);
  }

  /// Calls `action`. If it throws on one rank, the others throw too, with that message, and do not wait for it.
  void together(const std::function<void()>& action) const;

 private:
  friend struct Average;

  explicit World(std::shared_ptr<detail::MpiTeam> team) : team_(std::move(team)) {}
  detail::Leaves broadcast_leaves(const detail::NamedLeaves& tree, int root) const;
  detail::Leaves reduce_leaves(const detail::NamedLeaves& tree, Reduction reduction, std::optional<int> root) const;

  std::shared_ptr<detail::MpiTeam> team_;
};

}  // namespace distributed

}  // namespace weft
