// Sums over the batch become the loop's carries, rows that are needed afterwards are stacked, and the rows that fill no
// block run once before the loop.

#include "compiler/loops/blocks.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/loops/batch.hpp"
#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/simplify.hpp"

namespace weft::detail {

namespace {

class Blocker {
 public:
  Blocker(const Program& program, Batch batch) : program_(program), batch_(std::move(batch)) {
    find_operands();
    find_results();
  }

  /// 0 if blocks would gain nothing.
  std::int64_t choose_rows(std::int64_t block_bytes) const {
    std::int64_t own = 0;
    std::int64_t shared = 0;
    std::int64_t kept = 0;
    for (const ValueId id : members_) own += split(id).is_sum() ? 0 : stored_bytes(program_[id]);
    for (const ValueId id : sums_) shared += bytes_of(program_[id].spec);
    for (const Piece& piece : captures_) shared += bytes_of(program_[piece.first].spec);
    for (const ValueId id : stacked_) kept += bytes_of(program_[id].spec);
    if (2 * kept > own) return 0;

    // Each block reads all the captures, such as weights, and adds to all the sums. So a block must do enough work on
    // its own rows to repay that.
    const std::int64_t most = std::min(batch_.rows, own / std::max(block_bytes, shared / 2));
    if (most < 2) return 0;
    // An even count suits threads, and one that divides the rows leaves none over.
    for (std::int64_t count = most - most % 2; 2 * count > most; count -= 2) {
      if (batch_.rows % count == 0) return batch_.rows / count;
    }
    return batch_.rows / (most - most % 2);
  }

  Program run(std::int64_t rows) {
    result_ = {.constants = program_.constants, .input_count = program_.input_count};
    renamed_.assign(program_.code.size(), -1);
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (batch_.is_before[id]) keep(id);
    }
    add_loop(rows);
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (renamed_[id] < 0 && is_needed_[id]) keep(id);
    }
    for (const ValueId output : program_.outputs) result_.outputs.push_back(renamed_[output]);
    return std::move(result_);
  }

 private:
  /// A value, and the axis on which it is cut.
  using Piece = std::pair<ValueId, int>;

  const AxisSplit& split(ValueId id) const { return *batch_.splits[id]; }
  bool is_member(ValueId id) const { return batch_.splits[id].has_value(); }

  void find_operands() {
    for (ValueId id = 0; id < program_.size(); ++id) {
      if (!is_member(id)) continue;
      members_.push_back(id);
      for (std::size_t index = 0; index < program_[id].operands.size(); ++index) {
        const Piece piece{program_[id].operands[index], split(id).operand_axes[index]};
        if (is_member(piece.first) || program_[piece.first].op == Op::fill) continue;
        (piece.second == AxisSplit::kUncut ? captures_ : scanned_).insert(piece);
      }
    }
  }

  /// Finds the members whose results are needed after the loop. If such a member is a view, the loop returns the view's
  /// operand, and the view is taken again after the loop.
  void find_results() {
    is_needed_.resize(program_.code.size());
    for (const ValueId output : program_.outputs) is_needed_[output] = true;
    for (ValueId id = program_.size() - 1; id >= 0; --id) {
      if (!is_needed_[id] && is_member(id)) continue;
      is_needed_[id] = true;
      if (is_member(id) && kind_of(program_[id].op) != OpKind::view) {
        (split(id).is_sum() ? sums_ : stacked_).push_back(id);
      } else {
        for (const ValueId operand : program_[id].operands) is_needed_[operand] = true;
      }
    }
  }

  void keep(ValueId id) {
    Instruction instruction = program_[id];
    for (ValueId& operand : instruction.operands) operand = renamed_[operand];
    renamed_[id] = result_.add(std::move(instruction));
  }

  Spec spec_of(const Piece& piece, std::int64_t rows) const {
    Spec spec = program_[piece.first].spec;
    if (piece.second != AxisSplit::kUncut) spec.shape[piece.second] = spec.shape[piece.second] / batch_.rows * rows;
    return spec;
  }

  /// From (sums so far, scanned pieces, captures) to (sums, stacked pieces).
  Program body_for(std::int64_t rows) const {
    Program body;
    std::map<Piece, ValueId> inside;
    for (const ValueId id : sums_) body.add_input(program_[id].spec);
    for (const auto* pieces : {&scanned_, &captures_}) {
      for (const Piece& piece : *pieces) inside[piece] = body.add_input(spec_of(piece, rows));
    }
    for (const ValueId id : members_) {
      Instruction instruction = program_[id];
      for (std::size_t index = 0; index < instruction.operands.size(); ++index) {
        const Piece piece{instruction.operands[index], split(id).operand_axes[index]};
        const Instruction& operand = program_[piece.first];
        instruction.operands[index] = operand.op == Op::fill
                                          ? body.add({Op::fill, spec_of(piece, rows), {}, operand.attributes})
                                          : inside.at(piece);
      }
      instruction.spec = spec_of({id, split(id).result_axis}, rows);
      inside[{id, split(id).result_axis}] = body.add(std::move(instruction));
    }
    for (ValueId carry = 0; carry < std::ssize(sums_); ++carry) {
      body.outputs.push_back(
          body.add({Op::add, body[carry].spec, {inside.at({sums_[carry], AxisSplit::kUncut}), carry}}));
    }
    for (const ValueId id : stacked_) body.outputs.push_back(inside.at({id, split(id).result_axis}));
    return body;
  }

  ValueId add_rows(const Piece& piece, std::int64_t first, std::int64_t rows) {
    const std::int64_t start = spec_of(piece, first).shape[piece.second];
    return result_.add({Op::slice, spec_of(piece, rows), {renamed_[piece.first]}, SliceRange{piece.second, start}});
  }

  void add_loop(std::int64_t rows) {
    LoopDefinition kind;
    kind.name = "blocks";
    kind.length = batch_.rows / rows;
    kind.is_parallel = true;
    const std::int64_t covered = kind.length * rows;

    LoopOperands<ValueId> operands;
    for (const ValueId id : sums_) {
      const Spec& spec = program_[id].spec;
      operands.carries.push_back(result_.add({Op::fill, spec, {}, FillValue{Scalar(0).to(spec.dtype)}}));
    }
    for (const Piece& piece : captures_) operands.captures.push_back(renamed_[piece.first]);
    std::vector<ValueId> rest;  // the outputs for the rows that are left over
    if (covered < batch_.rows) {
      for (const Piece& piece : scanned_) operands.scanned.push_back(add_rows(piece, covered, batch_.rows - covered));
      rest = result_.append(body_for(batch_.rows - covered), operands.joined());
      std::copy_n(rest.begin(), sums_.size(), operands.carries.begin());
      operands.scanned.clear();
    }
    for (const Piece& piece : scanned_) {
      const Shape by_block = splice(spec_of(piece, rows).shape, piece.second, 0, {kind.length});
      operands.scanned.push_back(
          add_move(result_, add_reshape(result_, add_rows(piece, 0, covered), by_block), piece.second, 0));
    }

    const auto definition =
        kind.with_body(body_for(rows), static_cast<int>(sums_.size()), static_cast<int>(scanned_.size()));
    const ValueId loop = add_loop_op(result_, definition, operands.joined());
    std::int64_t number = 0;
    for (const ValueId id : sums_) renamed_[id] = result_.add_result(loop, number++);
    for (const ValueId id : stacked_) {
      const int axis = split(id).result_axis;
      renamed_[id] = add_reshape(result_, add_move(result_, result_.add_result(loop, number), 0, axis),
                                 spec_of({id, axis}, covered).shape);
      if (!rest.empty()) {
        renamed_[id] = result_.add({Op::concat, program_[id].spec, {renamed_[id], rest[number]}, OneAxis{axis}});
      }
      ++number;
    }
  }

  const Program& program_;
  Batch batch_;
  std::vector<ValueId> members_;
  std::set<Piece> scanned_;
  std::set<Piece> captures_;
  std::vector<ValueId> sums_;
  std::vector<ValueId> stacked_;
  std::vector<bool> is_needed_;  // per value: outside the loop

  Program result_;
  std::vector<ValueId> renamed_;
};

}  // namespace

std::optional<Program> split_into_blocks(const Program& program, const Target& target) {
  std::optional<Batch> batch = target.block_bytes > 0 ? find_batch(program, 2 * target.block_bytes) : std::nullopt;
  if (!batch) return std::nullopt;
  Blocker blocker(program, std::move(*batch));
  const std::int64_t rows = blocker.choose_rows(target.block_bytes);
  return rows > 0 ? std::optional(blocker.run(rows)) : std::nullopt;
}

}  // namespace weft::detail
