#pragma once

#include "compiler/plan/fuse.hpp"

namespace weft::detail {

struct KernelOrder {
  std::vector<int> order;  // of the groups
  /// Per value: whether this update is written straight over its input. The others are copied there at the end.
  /// For a scatter: whether it works in the memory of the value that it starts from.
  std::vector<bool> in_place;
};

/// Keeps the Program's order where it can. Checks run early, and a group that overwrites an input waits for every
/// check and for the input's other readers.
KernelOrder schedule(const Dataflow& flow, const Fusion& fusion);

}  // namespace weft::detail
