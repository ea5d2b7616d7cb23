// Each loop is rewritten alone. What a forward loop stacks is put together after it and cut again before the backward
// loop, and `simplify` drops both, so each thread reads back what it wrote itself.

#include "compiler/loops/shares.hpp"

#include <algorithm>
#include <set>

#include <cmath>
#include "compiler/loops/example_cut.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"

namespace weft::detail {

namespace {

/// A product with more work than this is shared well enough by itself, and then each thread reads only its own weights.
constexpr double kLargeProduct = 1 << 22;

/// In the units of `task_count`.
struct LoopWork {
  double total = 0;
  double largest_product = 0;

  explicit LoopWork(const LoopDefinition& loop) {
    for (const auto& [op, spec, operands, attributes] : loop.body.code) {
      if (const LoopDefinition* inner = loop_of(op, attributes)) {
        const LoopWork own(*inner);
        total += own.total;
        largest_product = std::max(largest_product, own.largest_product);
      } else if (kind_of(op) != OpKind::source && kind_of(op) != OpKind::view && op != Op::result) {
        const std::int64_t depth = op == Op::matmul ? loop.body[operands[0]].spec.shape.back() : 0;
        const double own = static_cast<double>(spec.shape.elements()) * (static_cast<double>(depth) / 2 + 1);
        total += own;
        if (op == Op::matmul) largest_product = std::max(largest_product, own);
      }
    }
    total *= static_cast<double>(std::max<std::int64_t>(loop.length, 1));
  }
};

/// Whether each step only adds something to a carry, as a backward loop does to the gradient of a weight.
bool is_running_sum(const Program& body, ValueId carry) {
  const auto uses = [&](const Instruction& x) { return std::ranges::count(x.operands, carry) > 0; };
  const Instruction& next = body[body.outputs[carry]];
  return next.op == Op::add && uses(next) && std::ranges::count_if(body.code, uses) == 1;
}

class SharedLoop {
 public:
  /// A weight's gradient may have an axis as long as the batch by chance. `guesses_weights` takes every running sum for
  /// such a gradient.
  SharedLoop(const Program& alone, std::int64_t rows, std::int64_t shares, bool guesses_weights)
      : alone_(alone), shares_(shares), cut_(alone, {rows, shares}) {
    const LoopDefinition& loop = definition(alone[alone.input_count]);
    for (ValueId carry = 0; carry < loop.carry_count; ++carry) {
      if (guesses_weights && loop.is_backward && is_running_sum(loop.body, carry)) cut_.keep_whole(carry);
    }
    for (ValueId id = alone.input_count; id < alone.size(); ++id) {
      if (!cut_.add(id) || cut_.holding(id).is_private) return;
    }
    work_ = LoopWork(definition(cut_.own()[cut_.share(alone.input_count)])).total * static_cast<double>(shares);
  }

  /// Of all shares together. It is infinite if the rows affect each other.
  double work() const { return work_; }

  /// Returns what stands for each result of the loop.
  std::vector<ValueId> add_to(Program& outer, const std::vector<ValueId>& operands) const {
    LoopOperands<ValueId> inside;
    LoopOperands<ValueId> outside;
    for (const auto& [piece, share] : cut_.loads()) {
      const auto [id, axis] = piece;
      const bool is_number = id == ExampleCut::kExampleNumber;
      const bool is_scanned = is_number || axis != AxisSplit::kUncut;
      (is_scanned ? inside.scanned : inside.captures).push_back(share);
      if (is_number) {
        outside.scanned.push_back(outer.add({Op::iota, {{shares_}, DType::i64}}));
      } else if (is_scanned) {
        outside.scanned.push_back(add_shares(outer, operands[id], axis, shares_));
      } else {
        outside.captures.push_back(operands[id]);
      }
    }
    std::vector<ValueId> outputs;
    for (const ValueId id : alone_.outputs) outputs.push_back(cut_.share(id));

    LoopDefinition kind;
    kind.name = "shares";
    kind.length = shares_;
    kind.is_parallel = true;
    const auto loop =
        kind.with_body(cut(cut_.own(), inside.joined(), outputs), 0, static_cast<int>(inside.scanned.size()));
    std::vector<ValueId> results = add_results(outer, add_loop_op(outer, loop, outside.joined()));
    for (std::size_t index = 0; index < results.size(); ++index) {
      const ValueId id = alone_.outputs[index];
      results[index] = add_joined(outer, results[index], cut_.holding(id), alone_[id].spec.shape);
    }
    return results;
  }

 private:
  const Program& alone_;
  std::int64_t shares_;
  ExampleCut cut_;
  double work_ = INFINITY;
};

std::vector<ValueId> add_shared(const Instruction& instruction, const Target& target, Program& outer) {
  const LoopDefinition& loop = definition(instruction);
  const auto has_every_axis = [](const Spec& spec) { return spec.shape.rank() == kMaxRank; };
  const LoopWork work(loop);
  Program alone;
  std::set<std::int64_t> sizes;
  for (const ValueId operand : instruction.operands) {
    const Spec& spec = outer[operand].spec;
    if (alone.add_input(spec) < loop.carry_count && !spec.shape.empty()) sizes.insert(spec.shape[0]);
  }
  if (loop.is_parallel || loop.limit != Limit::length || loop.length < 2 || work.largest_product > kLargeProduct ||
      can_fail(instruction.op, instruction.attributes) || std::ranges::any_of(loop.results, has_every_axis) ||
      std::ranges::any_of(alone.code, has_every_axis, &Instruction::spec)) {
    sizes.clear();
  }
  alone.outputs = add_results(alone, alone.add({Op::loop, {}, id_range(0, alone.input_count), instruction.attributes}));

  const auto worth = static_cast<std::int64_t>(std::min<double>(work.total / target.least_share_work, target.threads));
  for (const std::int64_t rows : sizes) {
    std::int64_t shares = std::min(worth, rows / target.least_share_rows);
    while (shares > 1 && rows % shares != 0) --shares;
    for (const bool guesses_weights : {true, false}) {
      if (shares < 2) break;
      if (const SharedLoop shared(alone, rows, shares, guesses_weights);
          shared.work() <= target.most_share_work * work.total)
        return shared.add_to(outer, instruction.operands);
    }
  }
  return add_results(outer, outer.add(instruction));
}

}  // namespace

std::optional<Program> share_loops(const Program& program, const Target& target) {
  if (target.threads == 1 || !has_loops(program)) return std::nullopt;
  return replace_loops(
      program, [&](ValueId, const Instruction& loop, Program& result) { return add_shared(loop, target, result); });
}

}  // namespace weft::detail
