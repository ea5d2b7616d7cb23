#include "compiler/passes/rows.hpp"

#include <algorithm>

#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

Shape leading(const Shape& shape) { return splice(shape, shape.rank() - 1, 1, {}); }
Shape as_matrix(const Shape& shape) { return {leading(shape).elements(), shape.back()}; }

bool unfolds_matrix(const Program& program, ValueId id) {
  const auto& [op, spec, operands, attributes] = program[id];
  return op == Op::reshape && spec.shape.rank() > 2 && program[operands[0]].spec.shape == as_matrix(spec.shape);
}

class RowMover {
 public:
  explicit RowMover(Program& result) : result_(result) {}

  ValueId add(const Instruction& instruction) {
    const std::optional<Instruction> flat = on_matrix(instruction);
    return result_.add(flat ? Instruction{Op::reshape, instruction.spec, {result_.add(*flat)}} : instruction);
  }

 private:
  std::optional<Instruction> on_matrix(Instruction instruction) {
    const bool reduces = kind_of(instruction.op) == OpKind::reduction;
    if (!reduces && kind_of(instruction.op) != OpKind::elementwise && instruction.op != Op::broadcast) return {};
    const Shape domain = reduces ? result_[instruction.operands[0]].spec.shape : instruction.spec.shape;
    const auto has_the_rows = [&](ValueId id) {
      return unfolds_matrix(result_, id) && leading(result_[id].spec.shape) == leading(domain);
    };
    if (domain.rank() <= 2 || std::ranges::none_of(instruction.operands, has_the_rows)) return {};

    if (reduces) {
      const AxisMask rows = all_axes(domain.rank() - 1) & ~unit_axes(domain);
      AxisMask& axes = instruction.attributes.as<ReducedAxes>().axes;
      if ((axes & rows) != 0 && (axes & rows) != rows) return {};
      axes = ((axes & rows) != 0 ? axis_bit(0) : 0) | (has_axis(axes, domain.rank() - 1) ? axis_bit(1) : 0);
    }
    for (ValueId& operand : instruction.operands) {
      const std::optional<ValueId> matrix = matrix_of(operand, leading(domain));
      if (!matrix) return {};
      operand = *matrix;
    }
    instruction.spec.shape = as_matrix(instruction.spec.shape);
    return instruction;
  }

  /// Empty if the value repeats along some of `rows` only, or if it might need a copy.
  std::optional<ValueId> matrix_of(ValueId id, const Shape& rows) {
    const Instruction value = result_[id];
    if (value.spec.shape.rank() == 0) return id;
    if (value.op == Op::broadcast) {
      const std::optional<ValueId> source = matrix_of(value.operands[0], rows);
      if (!source) return {};
      return result_.add(
          {Op::broadcast, {as_matrix(value.spec.shape), value.spec.dtype, value.spec.device}, {*source}});
    }
    const Shape own = leading(value.spec.shape);
    if (own.elements() > 1 && (own != rows || value.op == Op::transpose || value.op == Op::slice)) return {};
    return result_.add({Op::reshape, {as_matrix(value.spec.shape), value.spec.dtype, value.spec.device}, {id}});
  }

  Program& result_;
};

}  // namespace

std::optional<Program> work_on_rows(const Program& program, const Target& /*target*/) {
  if (std::ranges::none_of(id_range(0, program.size()), [&](ValueId id) { return unfolds_matrix(program, id); }))
    return std::nullopt;
  return rewritten(program, [](ValueId, const Instruction& instruction, Program& result) {
    return RowMover(result).add(instruction);
  });
}

}  // namespace weft::detail
