#pragma once

#include <unordered_map>

#include "ir/program.hpp"

namespace weft::detail {

/// Runs a Program on values of any type, and drops each after its last use. `single(instruction, operands)` gives the
/// value of an instruction, and `compound(instruction, operands)` a list of them.
template <class T, class Single, class Compound>
std::vector<T> evaluate(const Program& program, std::vector<T> values, Single single, Compound compound) {
  std::vector<ValueId> last_use(program.code.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    for (const ValueId operand : program[id].operands) last_use[operand] = id;
  }
  for (const ValueId output : program.outputs) last_use[output] = program.size();

  values.resize(program.code.size());
  std::unordered_map<ValueId, std::vector<T>> results;
  std::vector<T> operands;
  for (ValueId id = program.input_count; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    operands.clear();
    for (const ValueId operand : instruction.operands) operands.push_back(values[operand]);
    if (instruction.op == Op::result) {
      values[id] = results[instruction.operands[0]][instruction.attributes.as<Ordinal>().number];
    } else if (kind_of(instruction.op) == OpKind::compound) {
      results[id] = compound(instruction, operands);
    } else {
      values[id] = single(instruction, operands);
    }
    for (const ValueId operand : instruction.operands) {
      if (last_use[operand] != id) continue;
      values[operand] = T();
      if (instruction.op == Op::result) results.erase(operand);
    }
  }
  std::vector<T> outputs;
  outputs.reserve(program.outputs.size());
  for (const ValueId output : program.outputs) outputs.push_back(values[output]);
  return outputs;
}

}  // namespace weft::detail
