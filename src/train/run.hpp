#pragma once
// A Trainer's checkpoint, as a Tree.

#include "train/position.hpp"
#include "train/tasks.hpp"

namespace weft::detail {

/// The mutable state of a Trainer.
struct Run {
  Carry carry;
  std::int64_t steps;
  std::optional<Position> position;
  Tree first_settings;
};

Tree stored_run(const Run& run, const Tree& extra);

/// The run in `stored`, for a Trainer that now has `present`, and was made with `rule`.
Run restored_run(const Tree& stored, const Carry& present, const optim::Rule& rule);

}  // namespace weft::detail
