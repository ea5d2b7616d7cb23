#include "compiler/passes/routines.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/passes/simplify.hpp"
#include "ir/compound.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

/// The compound ops of which a result other than the first is used.
std::set<ValueId> with_later_results(const Program& program) {
  std::set<ValueId> compounds;
  for (const Instruction& instruction : program.code) {
    if (instruction.op == Op::result && instruction.attributes.as<Ordinal>().number > 0)
      compounds.insert(instruction.operands[0]);
  }
  return compounds;
}

SharedDefinition with_first_result_only(const HostDefinition& host) {
  const auto relieved = std::make_shared<HostDefinition>(host);
  for (Spec& spec : std::span(relieved->results).subspan(1)) spec.shape[spec.shape.rank() - 1] = 0;
  return relieved;
}

bool holds_routines(const Program& program) {
  return std::ranges::any_of(program.code, [](const Instruction& instruction) {
    const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes);
    return loop != nullptr ? holds_routines(loop->body) : routine_of(instruction.op, instruction.attributes) != nullptr;
  });
}

/// A body may have no constants, so those of a lowered routine become captures of its loop.
void replace_body(Instruction& instruction, const Program& body, Program& outer) {
  const LoopDefinition& loop = instruction.attributes.definition<LoopDefinition>();
  auto operands = LoopOperands<ValueId>::split(loop, instruction.operands);
  std::vector<ValueId> inputs;
  for (ValueId id = 0; id < body.size(); ++id) {
    if (id < body.input_count || body[id].op == Op::constant) inputs.push_back(id);
    if (body[id].op == Op::constant)
      operands.captures.push_back(outer.add_constant(body.constants[body[id].attributes.as<Ordinal>().number]));
  }
  instruction.operands = operands.joined();
  instruction.attributes =
      SharedDefinition(loop.with_body(cut(body, inputs, body.outputs), loop.carry_count, loop.scanned_count));
}

}  // namespace

std::optional<Program> expand_routines(const Program& program, const Target& target) {
  if (!holds_routines(program)) return std::nullopt;
  const std::set<ValueId> needs_all = with_later_results(program);
  std::map<ValueId, std::vector<ValueId>> expanded;
  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    auto& [op, spec, operands, attributes] = instruction;
    if (op == Op::result && expanded.contains(program[id].operands[0]))
      return expanded[program[id].operands[0]][attributes.as<Ordinal>().number];
    if (const LoopDefinition* loop = loop_of(op, attributes)) {
      if (const std::optional<Program> body = expand_routines(loop->body, target))
        replace_body(instruction, simplify(*body), result);
    } else if (const Routine* routine = routine_of(op, attributes)) {
      RoutineSpecs specs{{}, attributes.definition().results};
      for (const ValueId operand : operands) {
        specs.operands.push_back({result[operand].spec.shape, result[operand].spec.dtype, specs.results[0].device});
      }
      std::optional<Program> plain = target.expands_routines && routine->expand ? routine->expand(specs) : std::nullopt;
      if (!plain && routine->has_optional_results && !needs_all.contains(id))
        attributes = with_first_result_only(attributes.definition<HostDefinition>());
      if (!plain && target.lower_routine != nullptr)
        plain = target.lower_routine(attributes.definition<HostDefinition>(), specs.operands);
      if (plain) {
        expanded[id] = result.append(*plain, operands);
        return ValueId{-1};
      }
    }
    return result.add(std::move(instruction));
  });
}

}  // namespace weft::detail
