#include "core/program.hpp"

#include <fmt/format.h>

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace weft::detail {

namespace {

std::string describe_attributes(const Instruction& instruction) {
  const Attributes& attributes = instruction.attributes;
  Shape axes;
  switch (instruction.op) {
    case Op::fill:
      return dispatch(attributes.value.dtype(),
                      [&]<class T>(T) { return fmt::format(" {}", attributes.value.as<T>()); });
    case Op::slice:
    case Op::pad: return fmt::format(" axis={} start={} step={}", attributes.axis, attributes.start, attributes.step);
    case Op::gather:
    case Op::scatter_add:
    case Op::concat: return fmt::format(" axis={}", attributes.axis);
    case Op::transpose:
      for (int axis = 0; axis < instruction.spec.shape.rank(); ++axis) axes.push_back(attributes.order[axis]);
      return fmt::format(" order={}", axes);
    default:
      for (int axis = 0; axis < kMaxRank; ++axis) {
        if (has_axis(attributes.axes, axis)) axes.push_back(axis);
      }
      return axes.empty() ? "" : fmt::format(" axes={}", axes);
  }
}

}  // namespace

std::size_t hash_of(const Instruction& instruction) {
  std::size_t hash = static_cast<std::size_t>(instruction.op) * 16 + static_cast<std::size_t>(instruction.spec.dtype);
  const auto mix = [&](std::size_t value) { hash = (hash ^ value) * 0x9E3779B97F4A7C15U + (hash >> 29); };
  for (const ValueId operand : instruction.operands) mix(operand);
  for (const std::int64_t size : instruction.spec.shape) mix(size);
  mix(instruction.attributes.start);
  if (instruction.op == Op::fill) mix(std::hash<double>()(instruction.attributes.value.as<double>()));
  return hash;
}

ValueId Program::add_constant(const Array& array) {
  if (array.is_filled()) return add({Op::fill, array.spec, {}, {.value = array.first()}});
  constants.push_back(array);
  return add({Op::constant, array.spec, {}, {.start = std::ssize(constants) - 1}});
}

std::string to_text(const Program& program) {
  std::string text;
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    text += fmt::format("%{}: {} = {}", id, instruction.spec, name_of(instruction.op));
    for (const ValueId operand : instruction.operands) text += fmt::format(" %{}", operand);
    text += describe_attributes(instruction) + '\n';
  }
  text += "return";
  for (const ValueId output : program.outputs) text += fmt::format(" %{}", output);
  return text + '\n';
}

}  // namespace weft::detail
