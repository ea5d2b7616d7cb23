#pragma once

// What the passes over loops share.

#include <map>

#include "ir/compound.hpp"

namespace weft::detail {

inline const LoopDefinition& definition(const Instruction& loop) {
  return loop.attributes.definition<LoopDefinition>();
}

/// Builds one Program from another, in which each loop may be replaced by any instructions.
/// `replace(id, loop, result)` adds them, and returns the value that stands for each of the loop's results.
Program replace_loops(const Program& program, const auto& replace) {
  Program result{.constants = program.constants, .input_count = program.input_count};
  std::vector<ValueId> renamed(program.code.size());
  std::map<ValueId, std::vector<ValueId>> results;
  for (ValueId id = 0; id < program.size(); ++id) {
    Instruction instruction = program[id];
    if (instruction.op == Op::result && results.contains(instruction.operands[0])) {
      renamed[id] = results[instruction.operands[0]][instruction.attributes.as<Ordinal>().number];
      continue;
    }
    for (ValueId& operand : instruction.operands) operand = renamed[operand];
    if (instruction.op == Op::loop) {
      results[id] = replace(id, std::move(instruction), result);
    } else {
      renamed[id] = result.add(std::move(instruction));
    }
  }
  for (const ValueId output : program.outputs) result.outputs.push_back(renamed[output]);
  return result;
}

/// Adds the results of a loop from number `first` on.
inline std::vector<ValueId> add_results(Program& program, ValueId loop, std::size_t first = 0) {
  std::vector<ValueId> results;
  for (std::size_t index = first; index < definition(program[loop]).results.size(); ++index) {
    results.push_back(program.add_result(loop, static_cast<std::int64_t>(index)));
  }
  return results;
}

inline ValueId add_reshape(Program& program, ValueId id, const Shape& shape) {
  return program.add({Op::reshape, {shape, program[id].spec.dtype}, {id}});
}

/// Moves one axis, and keeps the order of the others.
inline ValueId add_move(Program& program, ValueId id, int from, int to) {
  const Shape shape = program[id].spec.shape;
  Instruction move{Op::transpose, program[id].spec, {id}, AxisOrder()};
  for (int axis = 0, next = 0; axis < shape.rank(); ++axis) {
    if (axis != to && next == from) ++next;
    move.attributes.as<AxisOrder>().order[axis] = static_cast<std::uint8_t>(axis == to ? from : next++);
    move.spec.shape[axis] = shape[move.attributes.as<AxisOrder>().order[axis]];
  }
  return program.add(std::move(move));
}

inline ValueId add_loop_op(Program& program, std::shared_ptr<const LoopDefinition> loop,
                           std::vector<ValueId> operands) {
  return program.add({Op::loop, {}, std::move(operands), std::move(loop)});
}

}  // namespace weft::detail
