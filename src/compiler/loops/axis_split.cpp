#include "compiler/loops/axis_split.hpp"

#include <algorithm>

namespace weft::detail {

namespace {

constexpr int kUncut = AxisSplit::kUncut;

/// The axis of a reshape's operand that starts where `axis` of its result does.
int axis_before_reshape(const Shape& from, const Shape& to, int axis) {
  for (int source = 0; source < from.rank(); ++source) {
    if (from[source] > 1 && extent(from, all_axes(source)) == extent(to, all_axes(axis))) return source;
  }
  return kUncut;
}

/// The axes of the operands that go with an axis of the result. Empty if it cannot be cut.
std::vector<int> axes_behind(const Program& program, const Instruction& instruction, int axis) {
  const auto& [op, spec, operands, attributes] = instruction;
  const int rank = spec.shape.rank();
  std::vector<int> same(operands.size(), axis);
  if (kind_of(op) == OpKind::elementwise || op == Op::broadcast || op == Op::barrier) {
    std::vector<int> axes;
    for (const ValueId operand : operands) {
      const Shape& shape = program[operand].spec.shape;
      const int own = axis - rank + shape.rank();
      axes.push_back(own >= 0 && shape[own] > 1 ? own : kUncut);
    }
    return axes;
  }
  switch (op) {
    case Op::transpose: return {attributes.as<AxisOrder>().order[axis]};
    case Op::reshape: {
      const int source = axis_before_reshape(program[operands[0]].spec.shape, spec.shape, axis);
      return source == kUncut ? std::vector<int>() : std::vector{source};
    }
    case Op::sum:
    case Op::max:
    case Op::min: return same;
    case Op::slice:
    case Op::pad:
    case Op::concat:
    case Op::put:
    case Op::scatter_add: return axis == attributes.axis() ? std::vector<int>() : same;
    case Op::gather: return {axis == attributes.axis() ? kUncut : axis, axis};
    case Op::matmul: return {axis == rank - 1 ? kUncut : axis, axis == rank - 2 ? kUncut : axis};
    case Op::conv:
    case Op::conv_input: return axis == 0 ? std::vector{0, kUncut} : std::vector<int>();
    case Op::max_pool:
    case Op::pool_pick:
    case Op::pool_spread: return axis == 0 ? same : std::vector<int>();
    default: return {};
  }
}

/// The axes of the operands that an instruction sums over.
std::vector<std::vector<int>> summed_axes(const Instruction& instruction) {
  const int rank = instruction.spec.shape.rank();
  if (!is_floating(instruction.spec.dtype)) return {};
  if (instruction.op == Op::matmul) return {{rank - 1, rank - 2}};
  if (instruction.op == Op::conv_weight) return {{0, 0}};
  if (instruction.op == Op::scatter_add) return {{instruction.attributes.axis(), instruction.attributes.axis()}};
  std::vector<std::vector<int>> sums;
  for (int axis = 0; axis < rank && instruction.op == Op::sum; ++axis) {
    if (has_axis(instruction.attributes.as<ReducedAxes>().axes, axis)) sums.push_back({axis});
  }
  return sums;
}

}  // namespace

std::vector<AxisSplit> splits_of(const Program& program, const Instruction& instruction) {
  const Shape& shape = instruction.spec.shape;
  // A loop over blocks needs a spare axis to number them.
  const auto is_full = [&](ValueId operand) { return program[operand].spec.shape.rank() == kMaxRank; };
  if (instruction.op == Op::require || shape.rank() == kMaxRank || std::ranges::any_of(instruction.operands, is_full)) {
    return {};
  }
  std::vector<AxisSplit> splits;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] <= 1) continue;
    if (std::vector<int> axes = axes_behind(program, instruction, axis); !axes.empty()) {
      splits.push_back({axis, std::move(axes)});
    }
  }
  for (std::vector<int>& axes : summed_axes(instruction)) {
    if (program[instruction.operands[0]].spec.shape[axes[0]] > 1) splits.push_back({kUncut, std::move(axes)});
  }
  return splits;
}

}  // namespace weft::detail
