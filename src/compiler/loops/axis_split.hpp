#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// A way to run an instruction in pieces: cut these axes at the same fractions of their sizes, and each piece of the
/// result depends only on the operands' pieces.
struct AxisSplit {
  static constexpr int kUncut = -1;

  /// The axis of the result that is cut. With kUncut, each piece gives a partial result of the full shape, and their
  /// sum is the result, as when a matrix product is cut along its depth.
  int result_axis;
  std::vector<int> operand_axes;

  bool is_sum() const { return result_axis == kUncut; }
};

/// Every way to split `instruction`. There is none for an op that can fail, or whose result or operands already have
/// kMaxRank axes.
std::vector<AxisSplit> splits_of(const Program& program, const Instruction& instruction);

}  // namespace weft::detail
