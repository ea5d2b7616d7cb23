#include "compiler/passes/scatters.hpp"

#include <algorithm>

#include "compiler/passes/simplify.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

std::optional<Program> scatter_into_sums(const Program& program, const Target& target) {
  if (target.generated_vector_bytes == 0 || std::ranges::count(program.code, Op::scatter_add, &Instruction::op) == 0)
    return std::nullopt;
  const std::vector<int> uses = count_live_uses(program, program.outputs);
  // Per value: the scatters that it is the sum of, in the new Program, if it is nothing else.
  std::vector<std::vector<ValueId>> scatters(program.code.size());
  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    const std::vector<ValueId>& old = program[id].operands;
    const auto can_move = [&](int side) {
      return uses[old[side]] == 1 && !scatters[old[side]].empty() &&
             program[old[side]].spec.shape == instruction.spec.shape && scatters[old[side]].size() < 64;
    };
    if (instruction.op != Op::add || (!can_move(0) && !can_move(1))) {
      // Many small float32 terms would be rounded away, if each were added to a large value on its own.
      const bool is_scatter =
          instruction.op == Op::scatter_add && old.size() == 2 &&
          (instruction.spec.dtype != DType::f32 || program[old[0]].spec.shape[instruction.attributes.axis()] <= 16);
      const ValueId added = result.add(std::move(instruction));
      if (is_scatter) scatters[id] = {added};
      return added;
    }
    const int side = can_move(1) ? 1 : 0;
    ValueId total = result.add({Op::broadcast, instruction.spec, {instruction.operands[1 - side]}});
    for (const ValueId scatter : scatters[old[side]]) {
      Instruction onto = result[scatter];
      onto.operands.push_back(total);
      total = result.add(std::move(onto));
    }
    if (can_move(1 - side)) {
      scatters[id] = scatters[old[1 - side]];
      scatters[id].insert(scatters[id].end(), scatters[old[side]].begin(), scatters[old[side]].end());
    }
    return total;
  });
}

}  // namespace weft::detail
