#include "weft/distributed/world.hpp"

#include "core/fail.hpp"
#include "distributed/mpi_team.hpp"
#include "weft/distributed/average.hpp"

namespace weft::distributed {

using detail::Leaves;

World::World() {
  detail::start_mpi();
  // All default Worlds share one communicator. Otherwise a rank that waits in one would miss a failure in another.
  static const auto& everyone = *new auto(std::make_shared<detail::MpiTeam>(MPI_COMM_WORLD));
  team_ = everyone;
}

World World::join(int communicator) {
  detail::start_mpi();
  MPI_Comm parent = MPI_Comm_f2c(communicator);
  if (parent == MPI_COMM_NULL || parent == MPI_Comm{}) {
    detail::fail("World::join: {} is no communicator. Give MPI_Comm_c2f of one that this process is in.", communicator);
  }
  return World(std::make_shared<detail::MpiTeam>(parent));
}

int World::rank() const { return team_->rank(); }

int World::size() const { return team_->size(); }

void World::barrier() const { team_->require_same("World::barrier", {}); }

void World::together(const std::function<void()>& action) const {
  team_->guard(action);
  team_->require_same("World::together", {});
}

Leaves World::broadcast_leaves(const detail::NamedLeaves& tree, int root) const {
  Leaves leaves;
  team_->guard([&] { leaves = team_->broadcast("World::broadcast", tree, root); });
  return leaves;
}

Leaves World::reduce_leaves(const detail::NamedLeaves& tree, Reduction reduction, std::optional<int> root) const {
  Leaves leaves;
  team_->guard([&] { leaves = team_->reduce(tree, reduction, root); });
  return leaves;
}

void Average::check() const { weight.require_non_negative(); }

std::shared_ptr<detail::Team> Average::weft_team() const { return world.team_; }

}  // namespace weft::distributed
