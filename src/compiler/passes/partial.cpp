#include "compiler/passes/partial.hpp"

#include <algorithm>

#include "compiler/images/channels_last.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/halves.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/simplify.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

/// Per value: whether it depends only on the first `fixed_count` inputs.
std::vector<bool> find_fixed(const Program& program, int fixed_count) {
  std::vector<bool> is_fixed(program.code.size());
  for (ValueId id = 0; id < program.size(); ++id) {
    is_fixed[id] = id < program.input_count
                       ? id < fixed_count
                       : std::ranges::all_of(program[id].operands, [&](ValueId x) { return is_fixed[x]; });
  }
  return is_fixed;
}

/// Has each product that packs nothing read a copy of its fixed operand, in the layout that suits it.
Program with_weights_laid_out(const Program& program, int fixed_count, const Target& target) {
  const std::vector<bool> is_fixed = find_fixed(program, fixed_count);
  return rewritten(program, [&](ValueId id, Instruction instruction, Program& result) {
    if (instruction.op != Op::matmul || instruction.spec.shape.rank() != 2) return result.add(std::move(instruction));
    std::vector<ValueId>& operands = instruction.operands;
    if (is_fixed[program[id].operands[1]] &&
        (!target.packs_weights || result[operands[1]].spec.shape.elements() <= 4096)) {
      operands[1] = add_right_operand(result, operands[1]);
    } else if (is_fixed[program[id].operands[0]] && !target.packs_weights && instruction.spec.shape[1] <= 4) {
      const ValueId turned = result[operands[0]].op == Op::transpose ? result[operands[0]].operands[0]
                                                                     : add_move(result, operands[0], 1, 0);
      operands[0] = add_move(result, add_right_operand(result, turned), 1, 0);
    }
    return result.add(std::move(instruction));
  });
}

/// Whether a value is a transpose with some of its axes joined, which strides can seldom describe.
bool is_rearranged(const Program& program, ValueId id) {
  if (program[id].op != Op::reshape || program[program[id].operands[0]].op != Op::transpose) return false;
  const Instruction& move = program[program[id].operands[0]];
  const auto long_axes = [](const Shape& shape) {
    return std::ranges::count_if(shape, [](std::int64_t size) { return size > 1; });
  };
  return program[move.operands[0]].op != Op::broadcast &&
         long_axes(program[id].spec.shape) < long_axes(move.spec.shape);
}

/// The values to precompute: those that depend only on the first `fixed_count` inputs, and that the rest of the Program
/// uses. For a view, its operand is precomputed instead, because a view is free and may be far larger than its operand.
std::vector<ValueId> fixed_frontier(const Program& program, int fixed_count, const Target& target) {
  const std::vector<bool> is_fixed = find_fixed(program, fixed_count);
  // Small constants stay where they are used, since the passes can fold them.
  std::vector<bool> is_literal(program.code.size());
  for (ValueId id = program.input_count; id < program.size(); ++id) {
    const auto& [op, spec, operands, attributes] = program[id];
    is_literal[id] = spec.shape.elements() <= 16 && (op == Op::concat || kind_of(op) <= OpKind::view) &&
                     std::ranges::all_of(operands, [&](ValueId x) { return is_literal[x]; });
  }
  // Weights in a half type stay so if a product can read that.
  std::vector<bool> is_free(program.code.size());
  for (const Instruction& instruction : program.code) {
    if (const ValueId cast = cast_of_weights(program, instruction, target); cast >= 0) is_free[cast] = true;
  }
  std::vector<bool> is_needed(program.code.size());
  for (const ValueId output : program.outputs) is_needed[output] = true;
  std::vector<ValueId> frontier;
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    const Op op = program[id].op;
    if (!is_needed[id] || op == Op::fill || op == Op::iota || is_literal[id]) continue;
    if (is_fixed[id] && (kind_of(op) != OpKind::view || is_rearranged(program, id)) && !is_free[id]) {
      frontier.push_back(id);
    } else {
      for (const ValueId operand : program[id].operands) is_needed[operand] = true;
    }
  }
  return frontier;
}

}  // namespace

PartialEvaluation evaluate_partially(std::vector<Program> programs, int fixed_count, const Target& target) {
  // The Programs are merged into one, so that `simplify` finds the work that they have in common.
  Program all;
  const std::vector<ValueId> fixed = id_range(0, fixed_count);
  for (const ValueId id : fixed) all.add_input(programs[0][id].spec);
  std::vector<std::vector<ValueId>> own_inputs;
  for (const Program& program : programs) {
    own_inputs.emplace_back();
    for (ValueId id = fixed_count; id < program.input_count; ++id) {
      own_inputs.back().push_back(all.add_input(program[id].spec));
    }
  }
  for (std::size_t index = 0; index < programs.size(); ++index) {
    std::vector<ValueId> arguments = fixed;
    arguments.insert(arguments.end(), own_inputs[index].begin(), own_inputs[index].end());
    std::ranges::copy(all.append(programs[index], arguments), std::back_inserter(all.outputs));
  }
  all = optimise_loops(is_native(all) ? simplify(all) : simplify(legalise(all)));
  if (const auto moved = put_channels_last(all, target, find_fixed(all, fixed_count))) all = simplify(*moved);
  all = simplify(with_weights_laid_out(all, fixed_count, target));

  const std::vector<ValueId> frontier = fixed_frontier(all, fixed_count, target);
  PartialEvaluation result{cut(all, fixed, frontier), {}};
  std::span<const ValueId> outputs = all.outputs;
  for (std::size_t index = 0; index < programs.size(); ++index) {
    own_inputs[index].insert(own_inputs[index].begin(), frontier.begin(), frontier.end());
    result.rest.push_back(cut(all, own_inputs[index], outputs.first(programs[index].outputs.size())));
    outputs = outputs.subspan(programs[index].outputs.size());
  }
  return result;
}

}  // namespace weft::detail
