#include "transform/plain_ops.hpp"

#include "compiler/passes/term.hpp"
#include "ir/compound.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

ValueId add_plainly(Program& program, Instruction instruction) {
  const auto first = [&] { return formula::Term(program, instruction.operands[0]); };
  switch (instruction.op) {
    case Op::times_slope: instruction.op = Op::mul_or_zero; break;
    case Op::tanh_slope: return (1 - first() * first()).id();
    case Op::sigmoid_slope: return (first() * (1 - first())).id();
    case Op::confine: instruction = {Op::broadcast, instruction.spec, {instruction.operands[0]}}; break;
    case Op::refine:
      // A cast is what the first operand looks like when float32 was refined to float64.
      instruction = {Op::broadcast,
                     instruction.spec,
                     {instruction.operands[program[instruction.operands[0]].op == Op::cast ? 1 : 0]}};
      break;
    case Op::composite: return instruction.operands[0];
    case Op::matmul: instruction.attributes = Guard::none; break;
    case Op::sqrt:
    case Op::pow: instruction.attributes = {}; break;
    default: break;
  }
  if (const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes)) {
    instruction.attributes = loop->with_body(in_plain_ops(loop->body), loop->carry_count, loop->scanned_count);
  }
  return program.add(std::move(instruction));
}

}  // namespace

Program in_plain_ops(const Program& program) {
  return rewritten(program, [](ValueId, Instruction instruction, Program& result) {
    return add_plainly(result, std::move(instruction));
  });
}

}  // namespace weft::detail
