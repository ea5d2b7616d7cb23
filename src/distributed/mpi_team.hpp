#pragma once

#include "distributed/channel.hpp"
#include "weft/distributed/world.hpp"

namespace weft::detail {

/// Collective calls on tensors. Each packs all of them into one vector, and sends that.
class MpiTeam final : public Team {
 public:
  explicit MpiTeam(MPI_Comm parent) : channel_(Channel::open(parent)) {}

  int rank() const override { return channel_->rank(); }
  int size() const override { return channel_->size(); }

  void require_same(std::string_view caller, const Facts& facts) override { channel_->meet({caller, facts}); }
  bool any(std::string_view caller, bool holds) override { return channel_->meet({caller, {}}, holds ? 1 : 0) > 0; }
  Leaves broadcast(std::string_view caller, const NamedLeaves& tree, int root) override;
  Tensor average(std::string_view caller, const Shares& shares, const Tensor& weight, const Leaves& first) override;
  void guard(const std::function<void()>& action, std::size_t stamp = 0) override { channel_->guard(action, stamp); }

  Leaves reduce(const NamedLeaves& tree, distributed::Reduction reduction, std::optional<int> root);

 private:
  void meet(std::string_view caller, const NamedLeaves& tree, std::optional<int> root, Device device = Device::cpu());

  std::shared_ptr<Channel> channel_;
};

}  // namespace weft::detail
