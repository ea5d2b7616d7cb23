#pragma once

#include "weft/distributed/world.hpp"
#include "weft/optim/rule.hpp"

namespace weft::distributed {

/// Hands on the weighted mean of all ranks' gradients: sum(weight g) / sum(weight). It must come first in its Chain,
/// and cover every parameter. `optim::setup` and `optim::update` are then collective, as are a Trainer's constructor,
/// its steps and `fit`.
struct Average {
  World world;
  /// What this rank's loss is a mean of, such as the rows of its batch. A Trainer does not use it: it counts them.
  optim::Number weight = 1;
  WEFT_FIELDS(weight)

  void check() const;
  /// The gradients of all parameters have been averaged by now, in one message.
  static optim::Update apply(const optim::Input& in) { return {in.gradient}; }

  /// For Weft's own use.
  std::shared_ptr<detail::Team> weft_team() const;
};

}  // namespace weft::distributed
