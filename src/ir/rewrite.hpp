#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Builds one Program from another. `replace(id, instruction, result)` gets each instruction with its operands renamed,
/// adds what stands for it to `result`, and returns that.
Program rewritten(const Program& program, const auto& replace) {
  Program result{.constants = program.constants, .input_count = program.input_count};
  std::vector<ValueId> renamed;
  for (ValueId id = 0; id < program.size(); ++id) {
    Instruction instruction = program[id];
    for (ValueId& operand : instruction.operands) operand = renamed[operand];
    renamed.push_back(replace(id, std::move(instruction), result));
  }
  for (const ValueId output : program.outputs) result.outputs.push_back(renamed[output]);
  return result;
}

}  // namespace weft::detail
