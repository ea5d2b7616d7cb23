#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// A way to run an instruction in pieces: cut these axes at the same fractions of their sizes, and each piece of the
/// result depends only on the operands' pieces.
struct AxisSplit {
  static constexpr int kUncut = -1;

  /// If it is uncut, the pieces' results add up to the whole.
  int result_axis;
  std::vector<int> operand_axes;

  bool is_sum() const { return result_axis == kUncut; }
};

/// None for an op that can fail, or that has no room for another axis.
std::vector<AxisSplit> splits_of(const Program& program, const Instruction& instruction);

}  // namespace weft::detail
