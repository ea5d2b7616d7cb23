// Each carry whose first axis is the batch is cut into blocks of rows, and so is every value that it depends on, along
// the matching axis. Values without a batch axis, such as the time in an ODE solver, are computed in full by every
// block.

#include "compiler/loops/resident.hpp"

#include <algorithm>
#include <set>

#include "compiler/loops/example_cut.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"

namespace weft::detail {

namespace {

/// The operations that a block may do for each kernel in a step, in about the time that a launch would take.
constexpr double kWorkPerLaunch = 1 << 16;

bool can_be_resident(const LoopDefinition& loop) {
  const auto is_simple = [](const Instruction& x) {
    return kind_of(x.op) != OpKind::compound && kind_of(x.op) != OpKind::window && x.op != Op::require &&
           x.op != Op::scatter_add && x.op != Op::put && x.spec.shape.elements() > 0 &&
           x.spec.shape.rank() < kMaxRank - 1;
  };
  return loop.residence == Residence::none && loop.limit == Limit::length && loop.length > 1 &&
         std::ranges::all_of(loop.body.code, is_simple);
}

/// A loop's body for one of `blocks` equal shares of `rows` rows.
class RowCut {
 public:
  static constexpr int kWhole = AxisSplit::kUncut;
  /// A value, and the axis on which it is cut.
  using Piece = std::pair<ValueId, int>;

  RowCut(const LoopDefinition& loop, std::int64_t rows, std::int64_t blocks)
      : loop_(loop), rows_(rows), blocks_(blocks) {
    for (ValueId id = 0; id < loop.body.size(); ++id) find_ways(id);
    for (const ValueId output : loop.body.outputs) {
      const auto index = static_cast<int>(outputs_.size());
      const auto way = index < loop.carry_count ? ways_.find({output, carry_axis(index)}) : best_way(output);
      if (way == ways_.end()) return;
      outputs_.push_back(way->first);
    }
    for (ValueId carry = 0; carry < loop.carry_count; ++carry) needed_.insert({carry, carry_axis(carry)});
    needed_.insert(outputs_.begin(), outputs_.end());
    for (auto piece = needed_.rbegin(); piece != needed_.rend(); ++piece) {
      for (const Piece& operand : ways_.at(*piece)) needed_.insert(operand);
    }
  }

  bool pays(const Target& target) const {
    double work = 0;
    int launches = 1;
    auto buffers = std::ssize(outputs_);
    for (const Piece& piece : needed_) {
      const Instruction& instruction = loop_.body[piece.first];
      buffers += instruction.op == Op::input ? 1 : 0;
      if (kind_of(instruction.op) == OpKind::view || kind_of(instruction.op) == OpKind::source) continue;
      const Shape operand = spec_of(ways_.at(piece)[0]).shape;
      const auto elements = static_cast<double>(spec_of(piece).shape.elements());
      const bool is_product = instruction.op == Op::matmul;
      work +=
          is_product ? elements * static_cast<double>(operand[-1]) : 4 * std::max<double>(elements, operand.elements());
      launches += is_product ? 1 : 0;
    }
    return !needed_.empty() && buffers <= target.max_accesses && work <= kWorkPerLaunch * launches;
  }

  /// Returns what stands for each result of the loop.
  std::vector<ValueId> add_to(Program& outer, const std::vector<ValueId>& operands) const {
    Program block;
    std::map<Piece, ValueId> inside;
    std::vector<ValueId> outer_operands;
    for (const bool is_cut : {true, false}) {
      for (const auto& [id, axis] : needed_) {
        if (id >= loop_.body.input_count || is_cut != (axis != kWhole)) continue;
        const bool is_scanned = id >= loop_.carry_count && id < loop_.carry_count + loop_.scanned_count;
        outer_operands.push_back(is_cut ? add_shares(outer, operands[id], axis + (is_scanned ? 1 : 0), blocks_)
                                        : operands[id]);
        Spec spec = outer[outer_operands.back()].spec;
        if (is_cut) spec.shape = splice(spec.shape, 0, 1, {});
        inside[{id, axis}] = block.add_input(spec);
      }
    }
    std::vector<ValueId> inner_operands;
    for (const auto& [piece, id] : inside) inner_operands.push_back(id);
    block.outputs = add_results(block, add_loop_op(block, inner_loop(), inner_operands));
    // This leaves the carries among the block's temporaries.
    for (ValueId& carry : std::span(block.outputs).first(loop_.carry_count)) carry = add_copy(block, carry);

    LoopDefinition kind;
    kind.name = loop_.name;
    kind.length = blocks_;
    kind.is_parallel = true;
    kind.residence = Residence::block;
    const auto cut_count =
        std::ranges::count_if(inside, [](const auto& entry) { return entry.first.second != kWhole; });
    std::vector<ValueId> results = add_results(
        outer, add_loop_op(outer, kind.with_body(std::move(block), 0, static_cast<int>(cut_count)), outer_operands));
    for (int index = 0; index < std::ssize(results); ++index) {
      const int axis = outputs_[index].second;
      ValueId& result = results[index];
      if (axis != kWhole) {
        result = add_move(outer, result, 0, axis + (index < loop_.carry_count ? 0 : 1));
      } else {
        const Spec first{with_size(outer[result].spec.shape, 0, 1), outer[result].spec.dtype};
        result = outer.add({Op::slice, first, {result}, SliceRange{0}});
      }
      result = add_reshape(outer, result, loop_.results[index].shape);
    }
    return results;
  }

 private:
  using Ways = std::map<Piece, std::vector<Piece>>;

  bool has_rows(ValueId id, int axis) const { return blocks_ > 1 && loop_.body[id].spec.shape[axis] % rows_ == 0; }
  int carry_axis(ValueId carry) const {
    const Shape& shape = loop_.body[carry].spec.shape;
    return blocks_ > 1 && !shape.empty() && shape[0] == rows_ ? 0 : kWhole;
  }

  void find_ways(ValueId id) {
    const Instruction& instruction = loop_.body[id];
    const auto add = [&](int axis, const std::vector<int>& operand_axes) {
      std::vector<Piece> operands;
      for (const ValueId operand : instruction.operands) operands.emplace_back(operand, operand_axes[operands.size()]);
      if (std::ranges::all_of(operands, [&](Piece piece) { return ways_.contains(piece); }))
        ways_[{id, axis}] = operands;
    };
    if (id < loop_.carry_count) return add(carry_axis(id), {});
    add(kWhole, std::vector(instruction.operands.size(), kWhole));
    for (int axis = 0; axis < instruction.spec.shape.rank(); ++axis) {
      if ((instruction.op == Op::input || instruction.op == Op::fill) && has_rows(id, axis)) add(axis, {});
    }
    for (const AxisSplit& split : splits_of(loop_.body, instruction)) {
      if (!split.is_sum() && has_rows(id, split.result_axis)) add(split.result_axis, split.operand_axes);
    }
  }

  /// Cut on its first axis that can be, or else whole.
  Ways::const_iterator best_way(ValueId id) const {
    const auto cut = ways_.lower_bound({id, 0});
    return cut != ways_.end() && cut->first.first == id ? cut : ways_.find({id, kWhole});
  }

  Spec spec_of(const Piece& piece) const {
    Spec spec = loop_.body[piece.first].spec;
    if (piece.second != kWhole) spec.shape[piece.second] /= blocks_;
    return spec;
  }

  static ValueId add_copy(Program& program, ValueId id) { return program.add({Op::copy, program[id].spec, {id}}); }

  std::shared_ptr<const LoopDefinition> inner_loop() const {
    Program body;
    std::map<Piece, ValueId> inside;
    int scanned = 0;
    for (const Piece& piece : needed_) {
      Instruction instruction = loop_.body[piece.first];
      instruction.spec = spec_of(piece);
      std::ranges::transform(ways_.at(piece), instruction.operands.begin(), [&](Piece x) { return inside.at(x); });
      inside[piece] = instruction.op == Op::input ? body.add_input(instruction.spec) : body.add(std::move(instruction));
      scanned += piece.first >= loop_.carry_count && piece.first < loop_.carry_count + loop_.scanned_count ? 1 : 0;
    }
    for (const Piece& piece : outputs_) {
      // A stacked output is a copy, so that the rest of the step reads the original, which is a temporary in faster
      // memory.
      const bool is_carry = std::ssize(body.outputs) < loop_.carry_count;
      body.outputs.push_back(is_carry ? inside.at(piece) : add_copy(body, inside.at(piece)));
    }
    return loop_.with_body(std::move(body), loop_.carry_count, scanned);
  }

  const LoopDefinition& loop_;
  std::int64_t rows_;
  std::int64_t blocks_;
  Ways ways_;  // from each piece that can be made, to the pieces of its operands
  std::vector<Piece> outputs_;
  std::set<Piece> needed_;  // empty if the rows do not stay apart
};

std::vector<ValueId> add_resident(const Instruction& instruction, const Target& target, Program& outer) {
  const LoopDefinition& loop = definition(instruction);
  std::set<std::int64_t, std::greater<>> sizes{1};
  for (const Spec& carry : std::span(loop.results).first(loop.carry_count)) {
    if (!carry.shape.empty()) sizes.insert(carry.shape[0]);
  }
  if (!can_be_resident(loop)) sizes.clear();
  for (const std::int64_t rows : sizes) {
    std::int64_t blocks = std::min(rows, target.resident_groups);
    while (rows % blocks != 0) --blocks;
    if (const RowCut cut(loop, rows, blocks); cut.pays(target)) return cut.add_to(outer, instruction.operands);
  }
  return add_results(outer, outer.add(instruction));
}

}  // namespace

std::optional<Program> make_loops_resident(const Program& program, const Target& target) {
  if (target.resident_groups == 0 || !has_loops(program)) return std::nullopt;
  return replace_loops(
      program, [&](ValueId, const Instruction& loop, Program& result) { return add_resident(loop, target, result); });
}

}  // namespace weft::detail
