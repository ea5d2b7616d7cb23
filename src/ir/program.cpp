#include "ir/program.hpp"

#include <utility>

namespace weft::detail {

std::size_t hash_of(const Instruction& instruction) {
  std::size_t hash = static_cast<std::size_t>(instruction.op) * 16 + static_cast<std::size_t>(instruction.spec.dtype);
  const auto mix = [&](std::size_t value) { hash = (hash ^ value) * 0x9E3779B97F4A7C15U + (hash >> 29); };
  for (const ValueId operand : instruction.operands) mix(operand);
  for (const std::int64_t size : instruction.spec.shape) mix(size);
  mix(hash_of(instruction.attributes));
  return hash;
}

ValueId Program::add_constant(const Array& array) {
  if (array.is_filled()) return add({Op::fill, array.spec, {}, FillValue{array.first()}});
  constants.push_back(array);
  return add({Op::constant, array.spec, {}, Ordinal{std::ssize(constants) - 1}});
}

ValueId Program::add_result(ValueId compound, std::int64_t index) {
  return add({Op::result, code[compound].attributes.definition().results[index], {compound}, Ordinal{index}});
}

std::vector<ValueId> Program::append(const Program& other, std::span<const ValueId> arguments) {
  std::vector<ValueId> renamed(arguments.begin(), arguments.end());
  for (ValueId id = other.input_count; id < other.size(); ++id) {
    Instruction instruction = other[id];
    for (ValueId& operand : instruction.operands) operand = renamed[operand];
    renamed.push_back(instruction.op == Op::constant
                          ? add_constant(other.constants[instruction.attributes.as<Ordinal>().number])
                          : add(std::move(instruction)));
  }
  std::vector<ValueId> results;
  for (const ValueId output : other.outputs) results.push_back(renamed[output]);
  return results;
}

Device Program::device() const {
  for (const Instruction& instruction : code) {
    if (!instruction.spec.device.is_cpu()) return instruction.spec.device;
  }
  return Device::cpu();
}

Program cut(const Program& program, std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
  Program result;
  std::vector<ValueId> renamed(program.code.size(), -1);
  for (const ValueId input : inputs) renamed[input] = result.add_input(program[input].spec);

  std::vector<bool> needed(program.code.size());
  for (const ValueId output : outputs) needed[output] = true;
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    if (!needed[id] || renamed[id] >= 0) continue;
    for (const ValueId operand : program[id].operands) needed[operand] = true;
  }
  for (ValueId id = 0; id < program.size(); ++id) {
    if (!needed[id] || renamed[id] >= 0) continue;
    Instruction instruction = program[id];
    for (ValueId& operand : instruction.operands) operand = renamed[operand];
    renamed[id] = instruction.op == Op::constant
                      ? result.add_constant(program.constants[instruction.attributes.as<Ordinal>().number])
                      : result.add(std::move(instruction));
  }
  for (const ValueId output : outputs) result.outputs.push_back(renamed[output]);
  return result;
}

Program without_dead_code(Program program) {
  std::vector<bool> needed(program.code.size());
  for (const ValueId output : program.outputs) needed[output] = true;
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    if (!needed[id]) continue;
    for (const ValueId operand : program[id].operands) needed[operand] = true;
  }
  std::vector<ValueId> renamed = id_range(0, program.size());
  const std::vector<Array> constants = std::exchange(program.constants, {});
  ValueId kept = program.input_count;
  for (ValueId id = program.input_count; id < program.size(); ++id) {
    if (!needed[id]) continue;
    Instruction instruction = std::move(program.code[id]);
    for (ValueId& operand : instruction.operands) operand = renamed[operand];
    if (instruction.op == Op::constant) {
      std::int64_t& number = instruction.attributes.as<Ordinal>().number;
      program.constants.push_back(constants[std::exchange(number, std::ssize(program.constants))]);
    }
    program.code[renamed[id] = kept++] = std::move(instruction);
  }
  program.code.erase(program.code.begin() + kept, program.code.end());
  for (ValueId& output : program.outputs) output = renamed[output];
  return program;
}

Program definition_of(const Program& program, ValueId composite) {
  const std::span operands = program[composite].operands;
  return cut(program, operands.subspan(1), operands.first(1));
}

std::vector<ValueId> id_range(ValueId first, ValueId last) {
  std::vector<ValueId> ids;
  for (ValueId id = first; id < last; ++id) ids.push_back(id);
  return ids;
}

}  // namespace weft::detail
