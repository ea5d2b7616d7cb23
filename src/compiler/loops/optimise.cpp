#include "compiler/loops/optimise.hpp"

#include <algorithm>
#include <map>

#include "compiler/loops/prune.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"

namespace weft::detail {

namespace {

/// One loop with the stacked results of both, if their carries are the same at every step; otherwise null.
std::shared_ptr<const LoopDefinition> joined(const LoopDefinition& a, const LoopDefinition& b) {
  const auto kind = [](const LoopDefinition& loop) {
    return std::tie(loop.carry_count, loop.scanned_count, loop.length, loop.limit, loop.reverse, loop.residence);
  };
  if (kind(a) != kind(b)) return nullptr;
  Program both = a.body;
  const std::vector<ValueId> others = both.append(b.body, id_range(0, both.input_count));
  both.outputs.insert(both.outputs.end(), others.begin(), others.end());
  both = simplify(both);
  const auto second = both.outputs.begin() + std::ssize(a.body.outputs);
  if (!std::equal(second, second + a.carry_count, both.outputs.begin())) return nullptr;
  both.outputs.erase(second, second + a.carry_count);
  return a.with_body(std::move(both), a.carry_count, a.scanned_count);
}

/// Merges *twins*: loops with the same operands that compute the same carries. Reverse mode makes a twin of each loop,
/// to stack the values that the backward pass needs. After merging, one loop stacks the results of both.
Program join_twins(const Program& program) {
  std::multimap<std::vector<ValueId>, std::vector<ValueId>> seen;  // from operands, to a loop and its carries
  return replace_loops(program, [&](ValueId, const Instruction& loop, Program& result) {
    for (auto [twin, end] = seen.equal_range(loop.operands); twin != end; ++twin) {
      const ValueId first = twin->second[0];
      const std::size_t known = definition(result[first]).results.size();
      if (auto both = joined(definition(result[first]), definition(loop))) {
        result.code[first].attributes = std::move(both);
        std::vector<ValueId> results(twin->second.begin() + 1, twin->second.end());
        std::ranges::copy(add_results(result, first, known), std::back_inserter(results));
        return results;
      }
    }
    std::vector<ValueId> entry{result.add(loop)};
    std::vector<ValueId> results = add_results(result, entry[0]);
    entry.insert(entry.end(), results.begin(), results.begin() + definition(loop).carry_count);
    seen.emplace(loop.operands, std::move(entry));
    return results;
  });
}

/// Simplifies the bodies of loops, and joins twins, from the outside in.
Program tidied(const Program& program) {
  Program result = join_twins(program);
  for (Instruction& instruction : result.code) {
    if (instruction.op != Op::loop || definition(instruction).is_tidy) continue;
    const LoopDefinition& loop = definition(instruction);
    const auto tidy = loop.with_body(tidied(simplify(loop.body)), loop.carry_count, loop.scanned_count);
    tidy->is_tidy = true;
    instruction.attributes = SharedDefinition(tidy);
  }
  return result;
}

/// Moves what does not change from step to step out of one loop.
class Hoister {
 public:
  Hoister(Instruction instruction, Program& outer)
      : instruction_(std::move(instruction)),
        loop_(definition(instruction_)),
        operands_(LoopOperands<ValueId>::split(loop_, instruction_.operands)),
        outer_(outer),
        body_(loop_.body),
        outside_(body_.code.size(), -1) {}

  std::vector<ValueId> run() {
    const int first_capture = loop_.carry_count + loop_.scanned_count;
    for (ValueId id = first_capture; id < body_.input_count; ++id) outside_[id] = instruction_.operands[id];
    // A branch must cost nothing when it is not taken, and a GPU kernel should not start others.
    if (loop_.length != 1 && loop_.residence == Residence::none) {
      for (ValueId id = body_.input_count; id < loop_.body.size(); ++id) hoist(id);
    }

    std::vector<ValueId> inputs = id_range(0, first_capture);
    operands_.captures.clear();
    for (ValueId id = first_capture; id < body_.size(); ++id) {
      if (outside_[id] < 0 || kind_of(body_[id].op) == OpKind::compound) continue;
      if (const Instruction& value = outer_[outside_[id]]; value.op == Op::fill || value.op == Op::iota) {
        body_.code[id] = value;
      } else {
        inputs.push_back(id);
        operands_.captures.push_back(outside_[id]);
      }
    }
    return add_loop(inputs);
  }

 private:
  void hoist(ValueId id) {
    Instruction instruction = body_[id];
    const auto is_outside = [&](ValueId operand) { return outside_[operand] >= 0; };
    // The loop may take no step, and then nothing in its body may fail or hang.
    const bool is_harmless =
        !can_fail(instruction.op, instruction.attributes) && !may_not_end(instruction.op, instruction.attributes);
    if (std::ranges::all_of(instruction.operands, is_outside) && is_harmless) {
      for (ValueId& operand : instruction.operands) operand = outside_[operand];
      outside_[id] = outer_.add(std::move(instruction));
    } else if (instruction.op == Op::matmul && instruction.spec.shape.rank() == 2 &&
               is_outside(instruction.operands[1])) {
      // The product now reads a new value: its right operand, laid out again outside the loop. That value is appended
      // to the body, after its user. The order does no harm, because `run` turns it into an input of the body.
      outside_.push_back(add_right_operand(outer_, outside_[instruction.operands[1]]));
      const ValueId right = body_.add(body_[instruction.operands[1]]);
      body_.code[id].operands[1] = right;
    }
  }

  /// Adds the rewritten loop to the outer Program, and returns its results. A value that the body outputs twice is
  /// stacked only once. An output that is just the slice of a scanned operand is replaced by that operand.
  std::vector<ValueId> add_loop(const std::vector<ValueId>& inputs) {
    std::vector<ValueId> outputs(body_.outputs.begin(), body_.outputs.begin() + loop_.carry_count);
    const auto is_scanned = [&](ValueId id) {
      return id >= loop_.carry_count && id < loop_.carry_count + loop_.scanned_count;
    };
    const auto position = [&](ValueId id) {
      return std::find(outputs.begin() + loop_.carry_count, outputs.end(), id) - outputs.begin();
    };
    const auto stacked = std::span(body_.outputs).subspan(loop_.carry_count);
    for (const ValueId id : stacked) {
      if (!is_scanned(id) && position(id) == std::ssize(outputs)) outputs.push_back(id);
    }
    const auto definition = loop_.with_body(cut(body_, inputs, outputs), loop_.carry_count, loop_.scanned_count);
    const std::vector<ValueId> all =
        add_results(outer_, outer_.add({Op::loop, instruction_.spec, operands_.joined(), definition}));
    std::vector<ValueId> results(all.begin(), all.begin() + loop_.carry_count);
    for (const ValueId id : stacked) results.push_back(is_scanned(id) ? instruction_.operands[id] : all[position(id)]);
    return results;
  }

  Instruction instruction_;
  const LoopDefinition& loop_;
  LoopOperands<ValueId> operands_;
  Program& outer_;
  Program body_;
  std::vector<ValueId> outside_;  // per value of the body: its name in the outer Program, if it has one
};

}  // namespace

ValueId add_right_operand(Program& program, ValueId matrix) {
  const auto transposed = [&](ValueId id) { return add_move(program, id, 1, 0); };
  const auto copy = [&](ValueId id) { return program.add({Op::copy, program[id].spec, {id}}); };
  if (program[matrix].op == Op::fill || program[matrix].op == Op::iota) return copy(matrix);
  const bool wants_rows = program[matrix].spec.shape[1] > 4;
  if (wants_rows != (program[matrix].op == Op::transpose)) return matrix;
  return wants_rows ? copy(matrix) : transposed(copy(transposed(matrix)));
}

Program optimise_loops(Program program) {
  if (!has_loops(program)) return program;
  const auto hoist = [](ValueId, Instruction loop, Program& result) { return Hoister(std::move(loop), result).run(); };
  return prune_loops(tidied(simplify(replace_loops(prune_loops(tidied(program)), hoist))));
}

}  // namespace weft::detail
