#include "transform/dependence.hpp"

#include "ops/rules.hpp"
#include "transform/custom.hpp"
#include "transform/evaluate.hpp"

namespace weft::detail {

namespace {

bool any_set(const Flags& flags) { return std::ranges::find(flags, true) != flags.end(); }

Flags dependent_outputs(const Program& program, const Flags& inputs, Dependence kind) {
  const auto passing = [&](const Instruction& instruction, Flags operands) {
    for (std::size_t input = 0; input < operands.size(); ++input) {
      const DType operand = program[instruction.operands[input]].spec.dtype;
      const bool passes = kind == Dependence::value ? instruction.op != Op::iota
                                                    : passes_derivative(instruction.op, instruction.attributes, input,
                                                                        operand, instruction.spec.dtype);
      operands[input] = operands[input] && passes;
    }
    return operands;
  };
  return evaluate(
      program, inputs,
      [&](const Instruction& instruction, const Flags& operands) { return any_set(passing(instruction, operands)); },
      [&](const Instruction& instruction, const Flags& operands) {
        return dependent_results(instruction.op, instruction.attributes, passing(instruction, operands), kind);
      });
}

}  // namespace

bool passes_derivative(Op op, const Attributes& attributes, std::size_t input, DType operand, DType result,
                       bool integers) {
  if (op == Op::result) return true;
  if (is_differentiable(operand) ? !is_differentiable(result) : !integers || !is_integer(operand)) return false;
  if (op == Op::custom) return input < attributes.defined_as<CustomRule>().dependency_count;
  return kind_of(op) == OpKind::compound || has_rule(op, input);
}

LoopDependence::LoopDependence(const LoopDefinition& loop, const Flags& operands, Dependence kind)
    : inputs(operands.begin(), operands.begin() + loop.body.input_count) {
  for (bool grew = true; grew;) {
    results = dependent_outputs(loop.body, inputs, kind);
    if (kind == Dependence::value) {
      limit = loop.limit == Limit::count ? operands.back() : loop.limit == Limit::condition && inputs[0];
    }
    if (limit) results.assign(results.size(), true);
    grew = false;
    for (int carry = 0; carry < loop.carry_count; ++carry) {
      grew = grew || (results[carry] && !inputs[carry]);
      results[carry] = inputs[carry] = results[carry] || inputs[carry];
    }
  }
}

Flags dependent_results(Op op, const Attributes& attributes, const Flags& operands, Dependence kind) {
  const bool any = any_set(operands);
  if (op == Op::loop && any) return LoopDependence(attributes.defined_as<LoopDefinition>(), operands, kind).results;
  Flags results;
  for (const Spec& spec : attributes.definition->results) {
    results.push_back(any && (kind == Dependence::value || is_differentiable(spec.dtype)));
  }
  return results;
}

}  // namespace weft::detail
