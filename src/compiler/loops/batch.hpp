#pragma once

#include <optional>

#include "compiler/loops/axis_split.hpp"

namespace weft::detail {

/// The part of a Program that can run on a few rows of a batch at a time. Its instructions, the *members*, either
/// compute each row independently or sum over the rows.
struct Batch {
  /// Each axis that is cut has a whole number of elements per row.
  std::int64_t rows = 0;
  /// Per instruction. Only the members have one.
  std::vector<std::optional<AxisSplit>> splits;
  /// Per instruction: whether it is not a member, and runs before them. Nothing else comes between two members.
  std::vector<bool> is_before;
};

/// Finds the axis that most of the products run along, and the largest stretch of work on it that needs no result
/// from the whole batch. Empty if all the products make fewer than `least_bytes`.
std::optional<Batch> find_batch(const Program& program, std::int64_t least_bytes);

/// The bytes that an instruction writes, if it is a product or a window op. What lies between those is mostly fused.
inline std::int64_t stored_bytes(const Instruction& instruction) {
  return instruction.op == Op::matmul || kind_of(instruction.op) == OpKind::window ? bytes_of(instruction.spec) : 0;
}

}  // namespace weft::detail
