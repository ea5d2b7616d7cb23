#include "ir/compound.hpp"

#include <algorithm>

namespace weft::detail {

std::shared_ptr<LoopDefinition> LoopDefinition::with_body(Program other, int carries, int scanned) const {
  auto loop = std::make_shared<LoopDefinition>();
  loop->name = name;
  loop->body = std::move(other);
  loop->carry_count = carries;
  loop->scanned_count = scanned;
  loop->length = length;
  loop->limit = limit;
  loop->reverse = reverse;
  loop->is_parallel = is_parallel;
  loop->residence = residence;
  loop->is_backward = is_backward;
  const Device device = loop->body.device();
  for (const ValueId output : loop->body.outputs) {
    const Spec& slice = loop->body[output].spec;
    const bool is_carry = std::ssize(loop->results) < carries;
    loop->results.push_back({is_carry ? slice.shape : splice(slice.shape, 0, 0, {length}), slice.dtype, device});
    check_shape(name, loop->results.back().shape);
  }
  return loop;
}

void for_each_instruction(const Program& program, const std::function<void(const Instruction&)>& visit) {
  for (const Instruction& instruction : program.code) {
    visit(instruction);
    if (const auto* loop = loop_of(instruction.op, instruction.attributes)) for_each_instruction(loop->body, visit);
  }
}

bool has_loops(const Program& program) {
  return std::ranges::find(program.code, Op::loop, &Instruction::op) != program.code.end();
}

bool may_not_end(Op op, const Attributes& attributes) {
  const LoopDefinition* loop = loop_of(op, attributes);
  const auto is_endless = [](const Instruction& inner) { return may_not_end(inner.op, inner.attributes); };
  return loop != nullptr && (loop->length < 0 || std::ranges::any_of(loop->body.code, is_endless));
}

bool can_fail(Op op, const Attributes& attributes) {
  const LoopDefinition* loop = loop_of(op, attributes);
  if (loop == nullptr) return op == Op::require || (op == Op::host && routine_of(op, attributes) == nullptr);
  return std::ranges::any_of(loop->body.code,
                             [](const Instruction& inner) { return can_fail(inner.op, inner.attributes); });
}

}  // namespace weft::detail
