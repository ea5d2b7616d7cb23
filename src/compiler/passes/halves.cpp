#include "compiler/passes/halves.hpp"

#include <algorithm>

#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

/// Looks through any views of a value. If a cast lies behind them, returns the dtype of the cast's operand, and
/// otherwise the value's own dtype.
DType dtype_before_cast(const Program& program, ValueId id) {
  while (kind_of(program[id].op) == OpKind::view) id = program[id].operands[0];
  return program[program[id].op == Op::cast ? program[id].operands[0] : id].spec.dtype;
}

/// Rewrites `views(cast(x))` as `views(x)`, and returns the new value.
ValueId add_without_cast(Program& program, ValueId id) {
  Instruction view = program[id];
  if (view.op == Op::cast) return view.operands[0];
  view.operands[0] = add_without_cast(program, view.operands[0]);
  view.spec.dtype = program[view.operands[0]].spec.dtype;
  return program.add(std::move(view));
}

bool multiplies_halves(const Program& program, const Instruction& instruction) {
  if (instruction.op != Op::matmul) return false;
  const DType dtype = dtype_before_cast(program, instruction.operands[0]);
  return is_half(dtype) && dtype == dtype_before_cast(program, instruction.operands[1]);
}

}  // namespace

std::optional<Program> multiply_halves(const Program& program, const Target& target) {
  const auto applies = [&](const Instruction& instruction) { return multiplies_halves(program, instruction); };
  if (!target.multiplies_halves || std::ranges::none_of(program.code, applies)) return std::nullopt;
  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    if (applies(program[id])) {
      for (ValueId& operand : instruction.operands) operand = add_without_cast(result, operand);
    }
    return result.add(std::move(instruction));
  });
}

}  // namespace weft::detail
