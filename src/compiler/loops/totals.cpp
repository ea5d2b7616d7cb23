#include "compiler/loops/totals.hpp"

#include <algorithm>

#include "compiler/loops/batch.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"

namespace weft::detail {

namespace {

/// The limit on the memory that this pass may add to a loop by stacking the operands of all its steps.
constexpr double kMostStackedBytes = 1 << 28;

class TotalMover {
 public:
  TotalMover(const Instruction& instruction, Program& outer)
      : instruction_(instruction),
        loop_(definition(instruction)),
        outer_(outer),
        body_(loop_.body),
        uses_(count_live_uses(body_, body_.outputs)),
        is_totalled_(body_.code.size()) {}

  std::vector<ValueId> run() {
    std::map<int, std::vector<ValueId>> terms;  // by carry
    for (int carry = 0; carry < loop_.carry_count && loop_.limit == Limit::length && loop_.length > 1; ++carry) {
      if (std::vector<ValueId> own = terms_of(carry); !own.empty()) terms[carry] = std::move(own);
    }
    stack_operands();
    if (terms.empty() || !has_room()) return add_results(outer_, outer_.add(instruction_));

    for (const auto& [carry, own] : terms) body_.outputs[carry] = carry;
    std::vector<ValueId> results = add_results(
        outer_,
        add_loop_op(outer_, loop_.with_body(body_, loop_.carry_count, loop_.scanned_count), instruction_.operands));
    const std::vector<ValueId> totals = add_totals(std::span(results).subspan(loop_.results.size()));
    results.resize(loop_.results.size());
    for (const auto& [carry, own] : terms) {
      results[carry] = instruction_.operands[carry];
      for (const ValueId term : own) {
        results[carry] = outer_.add({Op::add, loop_.results[carry], {results[carry], totals[term]}});
      }
    }
    return results;
  }

 private:
  bool is_plain_sum(ValueId id) const {
    const auto is_whole = [&](ValueId operand) { return body_[operand].spec.shape == body_[id].spec.shape; };
    return body_[id].op == Op::add && std::ranges::all_of(body_[id].operands, is_whole);
  }
  /// Whether its total over the steps is the same op on the totals of its operands.
  bool passes_totals(ValueId id) const {
    return is_plain_sum(id) || body_[id].op == Op::transpose || body_[id].op == Op::reshape ||
           body_[id].op == Op::negative;
  }
  bool is_matrix_product(ValueId id) const { return body_[id].op == Op::matmul && body_[id].spec.shape.rank() == 2; }

  /// For a carry that is only accumulated, as in `carry + a + b`, returns the terms `a` and `b`. Returns nothing if the
  /// body uses the carry in another way, or if no term comes from a matrix product or a `sum`.
  std::vector<ValueId> terms_of(ValueId carry) {
    if (uses_[carry] != 1 || !is_floating(body_[carry].spec.dtype)) return {};
    std::vector<ValueId> terms{body_.outputs[carry]};
    for (std::size_t index = 0; index < terms.size();) {
      if (const ValueId term = terms[index]; is_plain_sum(term) && uses_[term] == 1) {
        terms[index] = body_[term].operands[0];
        terms.push_back(body_[term].operands[1]);
      } else {
        ++index;
      }
    }
    if (std::erase(terms, carry) != 1) return {};

    std::vector<bool> is_totalled = is_totalled_;
    std::vector<bool> is_own(body_.code.size());
    for (const ValueId term : terms) is_own[term] = true;
    bool contracts = false;
    for (ValueId id = body_.size() - 1; id >= 0; --id) {
      if (!is_own[id]) continue;
      is_totalled[id] = true;
      contracts = contracts || is_matrix_product(id) || body_[id].op == Op::sum;
      for (const ValueId operand : body_[id].operands) is_own[operand] = is_own[operand] || passes_totals(id);
    }
    if (!contracts) return {};
    is_totalled_ = std::move(is_totalled);
    return terms;
  }

  /// Makes the body output the operands of each term, so that the loop stacks them. A product's left operand is
  /// transposed to put the depth first. The steps can then be merged with the depth, giving one deeper product.
  void stack_operands() {
    for (ValueId id = 0; id < loop_.body.size(); ++id) {
      if (!is_totalled_[id] || passes_totals(id)) continue;
      const std::vector<ValueId> operands = body_[id].operands;
      if (is_matrix_product(id)) body_.outputs.push_back(add_move(body_, operands[0], 1, 0));
      body_.outputs.push_back(is_matrix_product(id) || body_[id].op == Op::sum ? operands.back() : id);
    }
  }

  bool has_room() const {
    double bytes = 0;
    for (const ValueId id : std::span(body_.outputs).subspan(loop_.results.size())) {
      if (body_[id].spec.shape.rank() == kMaxRank) return false;
      bytes += static_cast<double>(bytes_of(body_[id].spec));
    }
    return bytes * static_cast<double>(loop_.length) <= kMostStackedBytes;
  }

  /// Per value of the body that needs one: its total over the steps.
  std::vector<ValueId> add_totals(std::span<const ValueId> stacks) {
    auto stack = stacks.begin();
    const auto next_matrix = [&] {
      const Shape shape = outer_[*stack].spec.shape;
      return add_reshape(outer_, *stack++, {shape[0] * shape[1], shape[2]});
    };
    std::vector<ValueId> totals(is_totalled_.size());
    for (ValueId id = 0; id < loop_.body.size(); ++id) {
      if (!is_totalled_[id]) continue;
      Instruction total = body_[id];
      if (passes_totals(id)) {
        for (ValueId& operand : total.operands) operand = totals[operand];
      } else if (is_matrix_product(id)) {
        total.operands[0] = add_move(outer_, next_matrix(), 1, 0);
        total.operands[1] = next_matrix();
      } else {
        const AxisMask axes = (total.op == Op::sum ? total.attributes.as<ReducedAxes>().axes << 1 : 0) | axis_bit(0);
        const Spec spec{reduced_shape(outer_[*stack].spec.shape, axes), total.spec.dtype};
        total = {Op::reshape, total.spec, {outer_.add({Op::sum, spec, {*stack++}, ReducedAxes{axes}})}};
      }
      totals[id] = outer_.add(std::move(total));
    }
    return totals;
  }

  const Instruction& instruction_;
  const LoopDefinition& loop_;
  Program& outer_;
  Program body_;
  std::vector<int> uses_;
  std::vector<bool> is_totalled_;  // per value of the body
};

}  // namespace

std::optional<Program> sum_after_loops(const Program& program, const Target& target) {
  if (target.resident_groups == 0 || !has_loops(program)) return std::nullopt;
  const auto move = [](ValueId, const Instruction& loop, Program& result) { return TotalMover(loop, result).run(); };
  return optimise_loops(replace_loops(program, move));
}

}  // namespace weft::detail
