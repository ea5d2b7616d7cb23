#include "weft/transform/program.hpp"

#include <ostream>

#include "compiler/passes/simplify.hpp"
#include "core/fail.hpp"
#include "ir/printer.hpp"
#include "tensor/compound.hpp"
#include "transform/control/loop.hpp"
#include "transform/evaluate.hpp"
#include "transform/plain_ops.hpp"
#include "transform/trace.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

namespace detail {

namespace {

std::vector<int> axes_of(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  if (op == Op::transpose) {
    const auto& order = attributes.as<AxisOrder>().order;
    return {order.begin(), order.begin() + spec.shape.rank()};
  }
  if (attributes.has<OneAxis>() || attributes.has<SliceRange>()) return {attributes.axis()};
  if (!attributes.has<ReducedAxes>()) return {};
  std::vector<int> axes;
  for (int axis = 0; axis < spec.shape.rank(); ++axis) {
    if (has_axis(attributes.as<ReducedAxes>().axes, axis)) axes.push_back(axis);
  }
  return axes;
}

Operation describe(const Program& program, const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  Operation operation{.name = std::string(name_of(op == Op::barrier ? Op::copy : op)),
                      .spec = spec,
                      .operands = {operands.begin(), operands.end()},
                      .axes = axes_of(instruction)};
  if (op == Op::input || op == Op::result) operation.start = attributes.as<Ordinal>().number;
  if (op == Op::require) operation.start = attributes.as<Check>().limit;
  if (attributes.has<SliceRange>()) {
    operation.start = attributes.as<SliceRange>().start;
    operation.step = attributes.as<SliceRange>().step;
  }
  for (const ValueId operand : operands) operation.operand_specs.push_back(program[operand].spec);
  if (kind_of(op) == OpKind::window) {
    for (const WindowAxis& axis : std::span(attributes.as<WindowAxes>()).last(spec.shape.rank() - kLeadingAxes)) {
      operation.window.push_back({axis.size, axis.stride, axis.dilation, axis.before});
    }
  }
  if (op == Op::constant) operation.value = source_value(program, instruction);
  if (op == Op::fill) operation.value = scalar(attributes.as<FillValue>().value);
  if (const LoopDefinition* loop = loop_of(op, attributes)) {
    operation.body.emplace(std::shared_ptr<const Program>(attributes.as<SharedDefinition>(), &loop->body));
    operation.steps = loop->length;
  }
  return operation;
}

Leaves unroll(const LoopDefinition& loop, LoopLeaves operands) {
  std::vector<Leaves> slices(loop.results.size() - loop.carry_count, Leaves(loop.length));
  for (std::int64_t step = 0; step < loop.length; ++step) {
    const std::int64_t position = loop.reverse ? loop.length - 1 - step : step;
    LoopLeaves inputs = operands;
    for (Tensor& scanned : inputs.scanned) scanned = scanned[position];
    Leaves outputs = replay_unrolled(loop.body, inputs.joined());
    operands.carries = take_front(outputs, loop.carry_count);
    for (std::size_t index = 0; index < outputs.size(); ++index) slices[index][position] = outputs[index];
  }
  for (const Leaves& parts : slices) operands.carries.push_back(stack(parts));
  return operands.carries;
}

}  // namespace

Leaves replay_unrolled(const Program& program, const Leaves& inputs) {
  return evaluate(program, inputs, std::bind_front(replay_one, std::cref(program)),
                  [](const Instruction& instruction, const Leaves& operands) {
                    const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes);
                    return loop != nullptr && loop->limit == Limit::length
                               ? unroll(*loop, LoopLeaves::split(*loop, operands))
                               : apply_compound(instruction.op, instruction.attributes.as<SharedDefinition>(),
                                                operands);
                  });
}

void check_input_count(std::size_t needed, std::size_t given) {
  if (needed != given) fail("interpret: the Program has {} inputs, but {} values were given.", needed, given);
}

}  // namespace detail

Program::Program(const detail::FlatFunction& f, const detail::Leaves& leaves)
    : program_(
          std::make_shared<detail::Program>(detail::trace(f, detail::input_specs("make_program", leaves)).program)) {}

std::size_t Program::input_count() const { return program_->input_count; }

std::vector<Operation> Program::operations() const {
  const detail::Program simple = detail::simplify(detail::in_plain_ops(*program_));
  std::vector<Operation> operations;
  for (const detail::Instruction& instruction : simple.code)
    operations.push_back(detail::describe(simple, instruction));
  operations.push_back(detail::describe(simple, {detail::Op::identity, {}, simple.outputs}));
  operations.back().name = "return";
  return operations;
}

Program Program::unrolled() const {
  detail::Leaves inputs;
  for (int input = 0; input < program_->input_count; ++input) inputs.push_back(placeholder((*program_)[input].spec));
  return {[&](const detail::Leaves& leaves) { return detail::replay_unrolled(*program_, leaves); }, inputs};
}

std::string to_string(const Program& program) { return detail::to_text(*program.program_); }

std::ostream& operator<<(std::ostream& out, const Program& program) { return out << to_string(program); }

std::string to_graphviz(const Program& program) { return detail::to_dot(*program.program_); }

}  // namespace weft
