#include "compiler/passes/simplify.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace weft::detail {

namespace {

/// The attributes of a transpose that swaps the last two of `rank` axes, or with `swap` false changes nothing.
AxisOrder transposition(int rank, bool swap) {
  AxisOrder axes;
  std::iota(axes.order.begin(), axes.order.begin() + rank, 0);
  if (swap) std::swap(axes.order[rank - 1], axes.order[rank - 2]);
  return axes;
}

/// Whether a value is the transpose of a product that nothing else uses.
bool transposes_lone_product(const Program& program, const std::vector<int>& uses, ValueId id) {
  const auto& [op, spec, operands, attributes] = program[id];
  return op == Op::transpose && program[operands[0]].op == Op::matmul && uses[operands[0]] == 1 &&
         attributes == transposition(spec.shape.rank(), true);
}

/// Rebuilds a Program one instruction at a time. Each rewrite sees operands that are already simple.
class Simplifier {
 public:
  Program run(const Program& program) {
    const std::vector<int> uses = count_live_uses(program, program.outputs);
    std::vector<ValueId> renamed(program.code.size());
    result_.input_count = program.input_count;
    result_.constants = program.constants;
    result_.code.reserve(program.code.size());
    for (ValueId id = 0; id < program.size(); ++id) {
      if (uses[id] == 0 && program[id].op != Op::input) continue;
      Instruction instruction = program[id];
      for (ValueId& operand : instruction.operands) operand = renamed[operand];
      renamed[id] = transposes_lone_product(program, uses, id) ? emit_transposed_product(instruction)
                                                               : emit(std::move(instruction));
    }
    for (const ValueId output : program.outputs) result_.outputs.push_back(renamed[output]);
    return without_dead_code(std::move(result_));
  }

 private:
  using Rewrite = std::optional<ValueId>;

  ValueId emit(Instruction instruction) {
    if (instruction.op == Op::iota) instruction.operands.clear();
    if (const Rewrite rewritten = rewrite(instruction)) return *rewritten;
    const std::size_t hash = hash_of(instruction);
    for (auto [seen, end] = seen_.equal_range(hash); seen != end; ++seen) {
      if (result_[seen->second] == instruction) return seen->second;
    }
    return seen_.emplace(hash, result_.add(std::move(instruction)))->second;
  }

  ValueId emit_fill(const Shape& shape, DType dtype, Scalar value) {
    return emit({Op::fill, {shape, dtype}, {}, FillValue{value.to(dtype)}});
  }

  /// (a b)^T = b^T a^T, so that a weight's gradient is made in the weight's own layout.
  ValueId emit_transposed_product(const Instruction& transpose) {
    const Instruction product = result_[transpose.operands[0]];
    if (product.op != Op::matmul) return emit(transpose);
    const auto transposed = [&](ValueId id) {
      Spec spec = result_[id].spec;
      std::swap(spec.shape[-1], spec.shape[-2]);
      return emit({Op::transpose, spec, {id}, transpose.attributes});
    };
    return emit({Op::matmul,
                 transpose.spec,
                 {transposed(product.operands[1]), transposed(product.operands[0])},
                 swapped(product.attributes.as<Guard>())});
  }

  std::optional<double> fill_value(ValueId id) const {
    if (result_[id].op != Op::fill || is_complex(result_[id].spec.dtype)) return std::nullopt;
    return result_[id].attributes.as<FillValue>().value.as<double>();
  }

  bool is_empty(ValueId id) const { return result_[id].spec.shape.elements() == 0; }

  Rewrite rewrite(Instruction& instruction) {
    const Op op = instruction.op;
    const Spec& spec = instruction.spec;
    if (op == Op::input || op == Op::fill || kind_of(op) == OpKind::compound) return std::nullopt;
    if (spec.shape.elements() <= (op == Op::iota ? 1 : 0)) return emit_fill(spec.shape, spec.dtype, 0);
    if (kind_of(op) == OpKind::source) return std::nullopt;
    if (op == Op::concat) {
      std::erase_if(instruction.operands, [&](ValueId part) { return is_empty(part); });
      return instruction.operands.size() == 1 ? Rewrite(instruction.operands[0]) : std::nullopt;
    }

    const ValueId x = instruction.operands[0];
    if (op == Op::result) {
      const Instruction& compound = result_[x];
      if (compound.op != Op::custom) return std::nullopt;
      return std::span(compound.operands)
          .last(compound.attributes.definition().results.size())[instruction.attributes.as<Ordinal>().number];
    }
    if (op == Op::composite) return x;
    if (op == Op::refine) return emit({Op::broadcast, spec, {instruction.operands[1]}});
    const bool reduces = kind_of(op) == OpKind::reduction;
    if (is_empty(x)) return emit_fill(spec.shape, spec.dtype, reduces ? reduction_identity(op, spec.dtype) : 0);
    if (is_convolution(op) && is_empty(instruction.operands[1])) return emit_fill(spec.shape, spec.dtype, 0);
    if (reduces && result_[x].spec.shape == spec.shape) return x;
    if (kind_of(op) == OpKind::view) return rewrite_view(instruction);
    if (op == Op::cast && fill_value(x))
      return emit_fill(spec.shape, spec.dtype, result_[x].attributes.as<FillValue>().value);
    if (op == Op::matmul && result_[x].spec.shape.back() == 1) return emit_outer_product(instruction);
    if (instruction.operands.size() != 2) return std::nullopt;

    const ValueId y = instruction.operands[1];
    if (op == Op::times_slope) return rewrite_slope(spec, x, y);
    if (const Rewrite rewritten = rewrite_arithmetic(op, spec, x, y)) return rewritten;
    return op == Op::multiply || op == Op::mul_or_zero ? rewrite_arithmetic(op, spec, y, x) : std::nullopt;
  }

  ValueId emit_outer_product(const Instruction& product) {
    const auto& [op, spec, operands, attributes] = product;
    if (attributes.as<Guard>() == Guard::none) return emit({Op::multiply, spec, operands});
    if (attributes.as<Guard>() == Guard::second) return emit({Op::times_slope, spec, {operands[1], operands[0]}});
    return emit({attributes.as<Guard>() == Guard::both ? Op::mul_or_zero : Op::times_slope, spec, operands});
  }

  /// Whether a value is element-wise work on two operands of its rank, each at most a quarter of its size.
  bool is_outer_product(ValueId id) const {
    const Instruction& value = result_[id];
    const auto is_small = [&](ValueId operand) {
      const Shape& shape = result_[operand].spec.shape;
      return shape.rank() == value.spec.shape.rank() && 4 * shape.elements() <= value.spec.shape.elements();
    };
    return kind_of(value.op) == OpKind::elementwise && value.op != Op::require && value.operands.size() == 2 &&
           std::ranges::all_of(value.operands, is_small);
  }

  /// Transposes the operands of an outer product in its place, so that its users read whole rows.
  ValueId emit_transposed_operands(const Instruction& transpose) {
    Instruction product = result_[transpose.operands[0]];
    for (ValueId& operand : product.operands) {
      const Spec before = result_[operand].spec;
      Spec after = before;
      for (int axis = 0; axis < after.shape.rank(); ++axis)
        after.shape[axis] = before.shape[transpose.attributes.as<AxisOrder>().order[axis]];
      operand = emit({Op::transpose, after, {operand}, transpose.attributes});
    }
    product.spec = transpose.spec;
    return emit(std::move(product));
  }

  Rewrite rewrite_slope(const Spec& spec, ValueId seed, ValueId slope) {
    if (is_complex(spec.dtype)) return std::nullopt;
    if (fill_value(seed) == 0) return emit_fill(spec.shape, spec.dtype, 0);
    const auto is_plain = [&](ValueId id) { return std::isnormal(fill_value(id).value_or(0)); };
    return is_plain(seed) || is_plain(slope) ? Rewrite(emit({Op::multiply, spec, {seed, slope}})) : std::nullopt;
  }

  /// Rewrites `stack(parts)[i]` as `parts[i]`. A simplified concat has no empty part, so if it has as many parts as its
  /// axis is long, each part has size 1 on that axis.
  static Rewrite part_of_stack(const Instruction& slice, const Instruction& concat) {
    const int axis = slice.attributes.axis();
    const bool is_stack = concat.attributes.axis() == axis && std::ssize(concat.operands) == concat.spec.shape[axis];
    return is_stack && slice.spec.shape[axis] == 1 ? Rewrite(concat.operands[slice.attributes.as<SliceRange>().start])
                                                   : std::nullopt;
  }

  Rewrite rewrite_view(Instruction& view) {
    const ValueId x = view.operands[0];
    const Shape& shape = view.spec.shape;
    if (fill_value(x)) return emit_fill(shape, view.spec.dtype, result_[x].attributes.as<FillValue>().value);
    if (view.op == Op::barrier) return std::nullopt;
    if (view.op == Op::transpose) {
      if (view.attributes == transposition(shape.rank(), false)) return x;
      if (is_outer_product(x)) return emit_transposed_operands(view);
      if (result_[x].op != Op::transpose) return std::nullopt;
      for (int axis = 0; axis < shape.rank(); ++axis) {
        view.attributes.as<AxisOrder>().order[axis] =
            result_[x].attributes.as<AxisOrder>().order[view.attributes.as<AxisOrder>().order[axis]];
      }
      view.operands = result_[x].operands;
      return emit(view);
    }
    const bool reverses = view.op == Op::slice && view.attributes.as<SliceRange>().step < 0;
    if (result_[x].spec.shape == shape && !reverses) return x;
    if (view.op == Op::slice && result_[x].op == Op::concat) return part_of_stack(view, result_[x]);
    if (view.op == Op::reshape && result_[x].op == Op::reshape)
      return emit({Op::reshape, view.spec, result_[x].operands});
    return std::nullopt;
  }

  /// Rewrites that depend on what the right operand is.
  Rewrite rewrite_arithmetic(Op op, const Spec& spec, ValueId x, ValueId y) {
    const std::optional<double> constant = fill_value(y);
    const auto broadcast_x = [&] { return emit({Op::broadcast, spec, {x}}); };
    if (constant == 1 && (op == Op::multiply || op == Op::divide || op == Op::pow)) return broadcast_x();
    if (constant == 2 && op == Op::pow) return emit({Op::multiply, spec, {broadcast_x(), x}});
    if (op != Op::mul_or_zero || is_complex(spec.dtype)) return std::nullopt;

    if (constant == 0) return emit_fill(spec.shape, spec.dtype, 0);
    if (constant && std::isfinite(*constant)) return emit({Op::multiply, spec, {x, y}});
    if (result_[y].op == Op::cast && result_[result_[y].operands[0]].spec.dtype == DType::boolean) {
      const ValueId condition = result_[y].operands[0];
      return emit({Op::where, spec, {condition, x, emit_fill({}, spec.dtype, 0)}});
    }
    return std::nullopt;
  }

  Program result_;
  std::unordered_multimap<std::size_t, ValueId> seen_;
};

}  // namespace

std::vector<int> count_live_uses(const Program& program, std::span<const ValueId> outputs) {
  std::vector<int> uses(program.code.size());
  for (const ValueId output : outputs) ++uses[output];
  for (ValueId id = program.size() - 1; id >= 0; --id) {
    if (uses[id] == 0) continue;
    for (const ValueId operand : program[id].operands) ++uses[operand];
  }
  return uses;
}

// One round is enough for every rewrite that looks only at an instruction's operands. The rewrite of a transposed
// product also needs the product to have one use. A round can remove uses, so rounds repeat until that one is done.
Program simplify(const Program& program) {
  for (Program simple = Simplifier().run(program);; simple = Simplifier().run(simple)) {
    const std::vector<int> uses = count_live_uses(simple, simple.outputs);
    const auto is_unsettled = [&](ValueId id) { return transposes_lone_product(simple, uses, id); };
    if (std::ranges::none_of(id_range(0, simple.size()), is_unsettled)) return simple;
  }
}

}  // namespace weft::detail
