#include "compiler/passes/slices.hpp"

#include <algorithm>
#include <map>

#include "compiler/passes/simplify.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

/// One slice, with its axis counted from the end, as broadcasting counts it.
struct Narrowing {
  SliceRange range;
  std::int64_t size;
};
using Narrowings = std::vector<Narrowing>;

ValueId add_narrowed(Program& program, ValueId id, const Narrowings& slices) {
  for (auto [range, size] : slices) {
    Spec spec = program[id].spec;
    range.axis += spec.shape.rank();
    if (range.axis < 0 || spec.shape[range.axis] == 1) continue;
    spec.shape[range.axis] = size;
    id = program.add({Op::slice, spec, {id}, range});
  }
  return id;
}

}  // namespace

std::optional<Program> slice_early(const Program& program, const Target& target) {
  if (target.generated_vector_bytes == 0) return std::nullopt;
  const std::vector<int> uses = count_live_uses(program, program.outputs);
  // The values that give only what is left of them after these slices.
  std::map<ValueId, Narrowings> narrowed;
  bool gains = false;
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const auto& [op, spec, operands, attributes] = program[id];
    const auto found = narrowed.find(id);
    if (op != Op::slice && found == narrowed.end()) continue;
    Narrowings slices = found != narrowed.end() ? found->second : Narrowings();
    gains = gains || op != Op::slice;
    if (op == Op::slice) {
      slices.insert(slices.begin(), {attributes.as<SliceRange>(), spec.shape[attributes.axis()]});
      slices[0].range.axis -= spec.shape.rank();
    }
    for (const ValueId operand : operands) {
      const Instruction& source = program[operand];
      const bool can_narrow =
          source.op == Op::slice || (kind_of(source.op) == OpKind::elementwise && source.op != Op::require);
      if (can_narrow && uses[operand] == 1 && slices.size() <= kMaxRank &&
          (op == Op::slice || source.spec.shape == spec.shape))
        narrowed[operand] = slices;
    }
  }
  if (!gains) return std::nullopt;

  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    const std::vector<ValueId>& old = program[id].operands;
    if (instruction.op == Op::slice && narrowed.contains(old[0])) return instruction.operands[0];
    const auto found = narrowed.find(id);
    if (found == narrowed.end()) return result.add(std::move(instruction));
    if (instruction.op == Op::slice) return add_narrowed(result, result.add(std::move(instruction)), found->second);
    for (std::size_t index = 0; index < old.size(); ++index) {
      if (!narrowed.contains(old[index]))
        instruction.operands[index] = add_narrowed(result, instruction.operands[index], found->second);
    }
    for (const auto& [range, size] : found->second) instruction.spec.shape[range.axis] = size;
    return result.add(std::move(instruction));
  });
}

}  // namespace weft::detail
