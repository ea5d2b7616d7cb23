#include "compiler/loops/prune.hpp"

#include <algorithm>

#include "compiler/loops/rewriting.hpp"

namespace weft::detail {

namespace {

/// Which values of a Program, and of the loops in it, are needed. More outputs may be asked for at any time, and each
/// value is still visited once. So carries that feed each other, and loops inside loops, take linear time.
class Liveness {
 public:
  Liveness(const Program& program, int carry_count)
      : program_(program),
        carry_count_(carry_count),
        is_live_(program.code.size()),
        is_wanted_(program.outputs.size()) {}

  /// Marks an output, and everything that it depends on, as live. Returns the inputs that were not live before.
  std::vector<ValueId> want(std::size_t output) {
    std::vector<ValueId> inputs;
    add_output(output);
    while (!pending_.empty()) {
      const ValueId id = pending_.back();
      pending_.pop_back();
      if (id < program_.input_count) inputs.push_back(id);
      visit(id);
    }
    return inputs;
  }

  bool has_dead_part() const {
    const auto is_pruned = [](const auto& entry) { return entry.second.has_dead_part(); };
    return std::ranges::count(is_live_, false) + std::ranges::count(is_wanted_, false) > 0 ||
           std::ranges::any_of(loops_, is_pruned);
  }

  /// The live part. Inputs that are not live stay only if `keeps_inputs`.
  Program pruned(bool keeps_inputs) const {
    Program program = program_;
    for (ValueId id = 0; id < program.size(); ++id) {
      Instruction& instruction = program.code[id];
      if (!is_live_[id]) continue;
      if (instruction.op == Op::loop) loops_.at(id).prune(instruction);
      if (instruction.op != Op::result || !loops_.contains(instruction.operands[0])) continue;
      const std::vector<bool>& wanted = loops_.at(instruction.operands[0]).is_wanted_;
      std::int64_t& number = instruction.attributes.as<Ordinal>().number;
      number = std::count(wanted.begin(), wanted.begin() + number, true);
    }
    std::vector<ValueId> inputs = id_range(0, program.input_count);
    std::erase_if(inputs, [&](ValueId input) { return !keeps_inputs && !is_live_[input]; });
    std::vector<ValueId> outputs;
    for (std::size_t index = 0; index < is_wanted_.size(); ++index) {
      if (is_wanted_[index]) outputs.push_back(program.outputs[index]);
    }
    return cut(program, inputs, outputs);
  }

 private:
  void add(ValueId id) {
    if (is_live_[id]) return;
    is_live_[id] = true;
    pending_.push_back(id);
  }

  /// A carry's input and its output stay or go together.
  void add_output(std::size_t output) {
    is_wanted_[output] = true;
    add(program_.outputs[output]);
    if (static_cast<int>(output) < carry_count_) add(static_cast<ValueId>(output));
  }

  void visit(ValueId id) {
    const auto& [op, spec, operands, attributes] = program_[id];
    if (id < carry_count_) add_output(id);
    if (op == Op::loop) {
      const Limit limit = definition(program_[id]).limit;
      if (limit == Limit::count) add(operands.back());
      if (limit == Limit::condition) want_result(id, 0);
      return;
    }
    for (const ValueId operand : operands) add(operand);
    if (op == Op::result && program_[operands[0]].op == Op::loop)
      want_result(operands[0], attributes.as<Ordinal>().number);
  }

  void want_result(ValueId id, std::size_t number) {
    const LoopDefinition& loop = definition(program_[id]);
    Liveness& body = loops_.try_emplace(id, loop.body, loop.carry_count).first->second;
    for (const ValueId input : body.want(number)) add(program_[id].operands[input]);
  }

  /// Removes the dead carries, operands and results of the loop `instruction`. This Liveness must be that of its body.
  void prune(Instruction& instruction) const {
    if (!has_dead_part()) return;
    const LoopDefinition& loop = definition(instruction);
    std::vector<ValueId> operands;
    for (ValueId input = 0; input < std::ssize(instruction.operands); ++input) {
      if (input == program_.input_count || is_live_[input]) operands.push_back(instruction.operands[input]);
    }
    const auto kept_below = [&](int end) {
      return static_cast<int>(std::count(is_live_.begin(), is_live_.begin() + end, true));
    };
    const int carries = kept_below(loop.carry_count);
    const auto smaller =
        loop.with_body(pruned(false), carries, kept_below(loop.carry_count + loop.scanned_count) - carries);
    smaller->is_tidy = loop.is_tidy;
    instruction.operands = std::move(operands);
    instruction.attributes = SharedDefinition(smaller);
  }

  const Program& program_;
  int carry_count_;
  std::vector<bool> is_live_;    // per value
  std::vector<bool> is_wanted_;  // per output
  std::vector<ValueId> pending_;
  std::map<ValueId, Liveness> loops_;
};

}  // namespace

Program prune_loops(const Program& program) {
  Liveness liveness(program, 0);
  for (std::size_t output = 0; output < program.outputs.size(); ++output) liveness.want(output);
  return liveness.pruned(true);
}

}  // namespace weft::detail
