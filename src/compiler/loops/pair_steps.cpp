#include "compiler/loops/pair_steps.hpp"

#include <algorithm>

#include "compiler/loops/rewriting.hpp"

namespace weft::detail {

namespace {

/// Whether a large carry becomes another, or is read at shifted positions.
bool gains_from_pairs(const LoopDefinition& loop) {
  const Program& body = loop.body;
  const auto is_large_carry = [&](ValueId id) {
    return id < loop.carry_count && body[id].spec.shape.elements() >= 1024;
  };
  const auto is_full = [](const Instruction& instruction) { return instruction.spec.shape.rank() >= kMaxRank - 1; };
  if (loop.limit != Limit::length || loop.length < 4 || loop.is_parallel || body.size() > 500 || has_loops(body) ||
      std::ranges::any_of(body.code, is_full)) {
    return false;
  }
  for (ValueId carry = 0; carry < loop.carry_count; ++carry) {
    // In reverse mode, the other carry is often negated or scaled on its way.
    const Instruction& next = body[body.outputs[carry]];
    const auto is_other = [&](ValueId id) { return id != carry && is_large_carry(id); };
    const auto is_other_or_number = [&](ValueId id) { return is_other(id) || body[id].op == Op::fill; };
    const bool is_rescaled = kind_of(next.op) == OpKind::elementwise && std::ranges::any_of(next.operands, is_other) &&
                             std::ranges::all_of(next.operands, is_other_or_number);
    if (is_other(body.outputs[carry]) || is_rescaled) return true;
  }
  return std::ranges::any_of(body.code, [&](const Instruction& x) {
    return (x.op == Op::slice || x.op == Op::pad || x.op == Op::concat) && is_large_carry(x.operands[0]);
  });
}

ValueId add_rows(Program& program, ValueId id, std::int64_t first, std::int64_t count) {
  const Spec spec = program[id].spec;
  return program.add({Op::slice, {with_size(spec.shape, 0, count), spec.dtype}, {id}, SliceRange{0, first}});
}

ValueId add_row(Program& program, ValueId id, std::int64_t row) {
  return add_reshape(program, add_rows(program, id, row, 1), splice(program[id].spec.shape, 0, 1, {}));
}

ValueId add_as_row(Program& program, ValueId id) {
  return add_reshape(program, id, splice(program[id].spec.shape, 0, 0, {1}));
}

ValueId add_joined(Program& program, ValueId first, ValueId second) {
  Spec spec = program[first].spec;
  spec.shape[0] += program[second].spec.shape[0];
  return program.add({Op::concat, spec, {first, second}, OneAxis{0}});
}

/// Adds the step for one `row` of the scanned operands. It advances the carries, and returns what it stacks, as rows.
std::vector<ValueId> add_step(Program& program, const LoopDefinition& loop, LoopOperands<ValueId>& operands,
                              std::int64_t row) {
  LoopOperands<ValueId> inputs = operands;
  for (ValueId& scanned : inputs.scanned) scanned = add_row(program, scanned, row);
  std::vector<ValueId> outputs = program.append(loop.body, inputs.joined());
  operands.carries.assign(outputs.begin(), outputs.begin() + loop.carry_count);
  outputs.erase(outputs.begin(), outputs.begin() + loop.carry_count);
  for (ValueId& output : outputs) output = add_as_row(program, output);
  return outputs;
}

Program paired_body(const LoopDefinition& loop) {
  Program body;
  for (ValueId id = 0; id < loop.body.input_count; ++id) {
    const bool is_scanned = id >= loop.carry_count && id < loop.carry_count + loop.scanned_count;
    const Spec& spec = loop.body[id].spec;
    body.add_input({is_scanned ? splice(spec.shape, 0, 0, {2}) : spec.shape, spec.dtype});
  }
  auto operands = LoopOperands<ValueId>::split(loop, id_range(0, body.input_count));
  std::array<std::vector<ValueId>, 2> rows;
  for (const int step : {0, 1}) {
    const int row = loop.reverse ? 1 - step : step;
    rows[row] = add_step(body, loop, operands, row);
  }
  body.outputs = operands.carries;
  for (std::size_t index = 0; index < rows[0].size(); ++index)
    body.outputs.push_back(add_joined(body, rows[0][index], rows[1][index]));
  return body;
}

/// With an odd number of steps, nothing is stacked, and the last position takes a step of its own.
std::vector<ValueId> add_paired_loop(const Instruction& instruction, Program& result) {
  const LoopDefinition& loop = definition(instruction);
  const std::int64_t pairs = loop.length / 2;
  const bool is_odd = loop.length % 2 == 1;
  auto operands = LoopOperands<ValueId>::split(loop, instruction.operands);
  if (is_odd && loop.reverse) add_step(result, loop, operands, loop.length - 1);

  LoopOperands<ValueId> paired = operands;
  for (ValueId& scanned : paired.scanned)
    scanned = add_reshape(result, add_rows(result, scanned, 0, 2 * pairs),
                          splice(result[scanned].spec.shape, 0, 1, {pairs, 2}));
  LoopDefinition kind = loop;
  kind.length = pairs;
  std::vector<ValueId> results = add_results(
      result,
      add_loop_op(result, kind.with_body(paired_body(loop), loop.carry_count, loop.scanned_count), paired.joined()));
  operands.carries.assign(results.begin(), results.begin() + loop.carry_count);
  if (is_odd && !loop.reverse) add_step(result, loop, operands, loop.length - 1);

  std::ranges::copy(operands.carries, results.begin());
  for (std::size_t index = loop.carry_count; index < results.size(); ++index) {
    results[index] = add_reshape(result, results[index], with_size(loop.results[index].shape, 0, 2 * pairs));
  }
  return results;
}

}  // namespace

std::optional<Program> pair_steps(const Program& program, const Target& target) {
  // With an odd number of steps, what is stacked would be copied once more.
  const auto gains = [](const Instruction& x) {
    return x.op == Op::loop && gains_from_pairs(definition(x)) &&
           (definition(x).length % 2 == 0 || std::ssize(definition(x).results) == definition(x).carry_count);
  };
  if (target.generated_vector_bytes == 0 || std::ranges::none_of(program.code, gains)) return std::nullopt;
  return replace_loops(program, [&](ValueId, const Instruction& loop, Program& result) {
    return gains(loop) ? add_paired_loop(loop, result) : add_results(result, result.add(loop));
  });
}

}  // namespace weft::detail
