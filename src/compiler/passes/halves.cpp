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

ValueId cast_of_weights(const Program& program, const Instruction& instruction, const Target& target) {
  // A smaller operand stays in the cache once it is widened, and its product may be generated code.
  constexpr std::int64_t kLeastElements = 8192;
  if (!target.widens_weights || instruction.op != Op::matmul || instruction.attributes.as<Guard>() != Guard::none)
    return -1;
  ValueId id = instruction.operands[1];
  const Shape& shape = program[id].spec.shape;
  if (!is_half(dtype_before_cast(program, id)) || shape[-2] * shape[-1] < kLeastElements) return -1;
  while (program[id].op != Op::cast && kind_of(program[id].op) == OpKind::view) id = program[id].operands[0];
  return program[id].op == Op::cast ? id : -1;
}

std::optional<Program> multiply_halves(const Program& program, const Target& target) {
  const auto has_both = [&](const Instruction& x) { return target.multiplies_halves && multiplies_halves(program, x); };
  const auto applies = [&](const Instruction& x) { return has_both(x) || cast_of_weights(program, x, target) >= 0; };
  if (std::ranges::none_of(program.code, applies)) return std::nullopt;
  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    if (has_both(program[id])) instruction.operands[0] = add_without_cast(result, instruction.operands[0]);
    if (applies(program[id])) instruction.operands[1] = add_without_cast(result, instruction.operands[1]);
    return result.add(std::move(instruction));
  });
}

}  // namespace weft::detail
