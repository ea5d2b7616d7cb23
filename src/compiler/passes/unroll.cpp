// A part has the long axes of its value, in their order. Where it is the same all along one of them it has size 1
// there, and where that holds for all it is a scalar. So work on broadcast values is done only once.

#include "compiler/passes/unroll.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>

#include "compiler/passes/simplify.hpp"
#include "compiler/passes/small_axes.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

using std::int64_t;

/// A position in a tensor. It is 0 on the long axes.
using Coordinates = Shape;

class Unroller {
 public:
  Unroller(const Program& program, const Unrolling& unrolling)
      : program_(program), axes_(unrolling.axes), wholes_(program.code.size(), -1), parts_(program.code.size()) {
    result_ = {.constants = program.constants, .input_count = program.input_count};
    for (ValueId id = 0; id < program.size(); ++id) {
      Instruction instruction = program[id];
      const bool is_unrolled = unrolling.is_unrolled[id];
      if (is_unrolled)
        parts_[id] =
            for_each_part(instruction.spec.shape, [&](const Coordinates& at) { return add_part(instruction, at); });
      // A view of a whole value is still there for those who want it whole.
      if (is_unrolled && (kind_of(instruction.op) != OpKind::view || wholes_[instruction.operands[0]] < 0)) continue;
      for (ValueId& operand : instruction.operands) operand = whole(operand);
      wholes_[id] = result_.add(std::move(instruction));
    }
    for (const ValueId output : program.outputs) result_.outputs.push_back(whole(output));
  }

  Program finish() && { return std::move(result_); }

 private:
  const Shape& shape_of(ValueId id) const { return program_[id].spec.shape; }
  Spec new_spec(ValueId id) const { return result_[id].spec; }

  std::vector<ValueId> for_each_part(const Shape& shape, const auto& add) {
    std::vector<ValueId> parts;
    for (int64_t number = 0; number < axes_.part_count(shape); ++number)
      parts.push_back(add(coordinates(shape, number)));
    return parts;
  }

  Coordinates coordinates(const Shape& shape, int64_t number) const {
    Coordinates at = zero_strides(shape.rank());
    for (int axis = shape.rank() - 1; axis >= 0; --axis) {
      if (!axes_.is_small(shape[axis])) continue;
      at[axis] = number % shape[axis];
      number /= shape[axis];
    }
    return at;
  }

  /// `at` may have more leading axes, and any position where `shape` has size 1.
  int64_t number_of(const Shape& shape, const Coordinates& at) const {
    int64_t number = 0;
    for (int axis = -shape.rank(); axis < 0; ++axis) {
      if (axes_.is_small(shape[axis])) number = number * shape[axis] + at[axis];
    }
    return number;
  }

  /// Where a long axis of `shape` is among a part's axes.
  int part_axis(const Shape& shape, int axis) const {
    return static_cast<int>(
        std::count_if(shape.begin(), shape.begin() + axis, [&](int64_t size) { return axes_.is_long(size); }));
  }

  // Building blocks.

  ValueId view(Op op, ValueId id, const Shape& shape, const Attributes& attributes = {}) {
    const Spec spec = new_spec(id);
    if (spec.shape == shape && op != Op::slice && op != Op::transpose) return id;
    return result_.add({op, {shape, spec.dtype}, {id}, attributes});
  }

  ValueId pick(ValueId id, int axis, int64_t position) {
    return view(Op::slice, id, with_size(new_spec(id).shape, axis, 1), SliceRange{axis, position});
  }

  ValueId number(Scalar value) { return result_.add({Op::fill, {{}, value.dtype()}, {}, FillValue{value}}); }

  std::optional<double> number_in(ValueId id) const {
    if (result_[id].op != Op::fill || !is_floating(result_[id].spec.dtype)) return std::nullopt;
    return result_[id].attributes.as<FillValue>().value.as<double>();
  }

  /// Stands for padding and for a derivative that is known to vanish. Its sign does not matter, so sums drop it.
  ValueId nothing(DType dtype) {
    const auto [entry, is_new] = nothings_.try_emplace(dtype);
    if (is_new) entry->second = number(Scalar(0).to(dtype));
    return entry->second;
  }

  /// Empty unless the result is known without computing it.
  std::optional<ValueId> folded(Op op, DType dtype, const std::vector<ValueId>& in) {
    if (!is_floating(dtype) || in.size() > 2) return std::nullopt;
    const ValueId none = nothing(dtype);
    const ValueId a = in.front();
    const ValueId b = in.back();
    const bool is_product = op == Op::multiply || op == Op::times_slope || op == Op::mul_or_zero;
    if ((op == Op::add || op == Op::subtract || op == Op::negative) && b == none) return a;
    if (op == Op::add && a == none) return b;
    if (op == Op::subtract && a == none) return elementwise(Op::negative, dtype, {b});
    if (is_product && op != Op::multiply && (number_in(a) == 0 || (op == Op::mul_or_zero && number_in(b) == 0)))
      return none;
    const auto is_finite = [&](ValueId id) { return std::isfinite(number_in(id).value_or(NAN)); };
    if (is_product && ((a == none && is_finite(b)) || (b == none && is_finite(a)))) return none;
    if (!is_finite(a) || !is_finite(b)) return std::nullopt;
    // float64 holds each of these results on float32 so closely that rounding twice does no harm.
    const double x = *number_in(a);
    const double y = *number_in(b);
    if (op == Op::negative) return number(Scalar(-x).to(dtype));
    if (op == Op::add || op == Op::subtract) return number(Scalar(op == Op::add ? x + y : x - y).to(dtype));
    return is_product ? std::optional(number(Scalar(x * y).to(dtype))) : std::nullopt;
  }

  ValueId elementwise(Op op, DType dtype, std::vector<ValueId> in, const Attributes& attributes = {}) {
    if (const std::optional<ValueId> known = folded(op, dtype, in)) return *known;
    Shape shape;
    for (const ValueId operand : in) shape = broadcast_shapes(name_of(op), shape, result_[operand].spec.shape);
    return result_.add({op, {shape, dtype}, std::move(in), attributes});
  }

  // Between whole values and parts.

  ValueId add_part_of_whole(ValueId id, const Coordinates& at) {
    const auto& [op, spec, operands, attributes] = program_[id];
    if (op == Op::fill) return number(attributes.as<FillValue>().value);
    const Shape shape = axes_.part_shape(spec.shape);
    if (op == Op::iota && shape.empty()) return number(Scalar(number_of(spec.shape, at)).to(spec.dtype));
    if (op == Op::constant && shape.empty()) {
      Array element = program_.constants[attributes.as<Ordinal>().number];
      for (int axis = 0; axis < at.rank(); ++axis) element.layout.offset += at[axis] * element.layout.strides[axis];
      return number(element.first());
    }
    ValueId part = wholes_[id];
    for (int axis = 0; axis < at.rank(); ++axis) {
      if (axes_.is_small(spec.shape[axis])) part = pick(part, axis, at[axis]);
    }
    part = view(Op::reshape, part, shape);
    if (axes_.small(spec.shape) != 0) strided_.insert(part);
    return part;
  }

  ValueId part(ValueId id, const Coordinates& at) {
    if (parts_[id].empty())
      parts_[id] = for_each_part(shape_of(id), [&](const Coordinates& own) { return add_part_of_whole(id, own); });
    return parts_[id][number_of(shape_of(id), at)];
  }

  ValueId full(ValueId part, const Shape& shape) { return view(Op::broadcast, part, axes_.part_shape(shape)); }

  /// A part of a value of `shape`, with the axes of a part of `result`, which that shape broadcasts to.
  ValueId aligned(ValueId part, const Shape& shape, const Shape& result) {
    const Shape own = new_spec(part).shape;
    Shape spread;
    for (int axis = -result.rank(), next = 0; axis < 0 && !own.empty(); ++axis) {
      if (axes_.is_long(result[axis])) spread.push_back(axis >= -shape.rank() && shape[axis] > 1 ? own[next++] : 1);
    }
    // What is read again for each row is first brought together.
    const bool is_reread = spread.rank() > own.rank() && spread.back() > 1 && strided_.contains(part);
    return view(Op::reshape, is_reread ? result_.add({Op::copy, new_spec(part), {part}}) : part, spread);
  }

  ValueId whole(ValueId id) {
    if (wholes_[id] >= 0) return wholes_[id];
    const auto& [shape, dtype, device] = program_[id].spec;
    const Shape long_sizes = axes_.part_shape(shape);
    const AxisMask small = axes_.small(shape);
    if (small == 0) return wholes_[id] = view(Op::reshape, full(parts_[id][0], shape), shape);
    // The parts are stacked where the last small axis is, and any others that lie apart from it are moved back.
    const int place = part_axis(shape, std::bit_width(small) - 1);
    Instruction stack{Op::concat, {splice(long_sizes, place, 0, {std::ssize(parts_[id])}), dtype}, {}, OneAxis{place}};
    for (const ValueId part : parts_[id])
      stack.operands.push_back(view(Op::reshape, full(part, shape), splice(long_sizes, place, 0, {1})));
    std::vector<int> stacked_axes;
    for (const int group : {0, 1, 2}) {
      for (int axis = 0; axis < shape.rank(); ++axis) {
        if (shape[axis] > 1 && group == (has_axis(small, axis) ? 1 : (part_axis(shape, axis) < place ? 0 : 2)))
          stacked_axes.push_back(axis);
      }
    }
    Shape stacked;
    AxisOrder back;
    for (const int axis : stacked_axes) {
      back.order[std::ranges::count_if(stacked_axes, [&](int other) { return other < axis; })] =
          static_cast<std::uint8_t>(stacked.rank());
      stacked.push_back(shape[axis]);
    }
    const ValueId all = view(Op::reshape, result_.add(std::move(stack)), stacked);
    return wholes_[id] =
               view(Op::reshape, view(Op::transpose, all, without_axes(shape, unit_axes(shape)), back), shape);
  }

  // One part of each kind of instruction.

  ValueId add_part(const Instruction& instruction, const Coordinates& at) {
    const auto& [op, spec, operands, attributes] = instruction;
    const ValueId x = operands[0];
    if (kind_of(op) == OpKind::reduction) return add_reduction(instruction, at);
    switch (op) {
      case Op::reshape: return part(x, coordinates(shape_of(x), number_of(spec.shape, at)));
      case Op::barrier: return result_.add({op, new_spec(part(x, at)), {part(x, at)}});
      case Op::broadcast: return aligned(part(x, at), shape_of(x), spec.shape);
      case Op::transpose: return add_transpose(instruction, at);
      case Op::slice:
      case Op::pad:
      case Op::concat: return add_move(instruction, at);
      case Op::matmul: return add_product(instruction, at);
      case Op::gather: return add_gather(instruction, at);
      default: break;
    }
    std::vector<ValueId> in;
    for (const ValueId operand : operands) in.push_back(aligned(part(operand, at), shape_of(operand), spec.shape));
    return op == Op::copy ? in[0] : elementwise(op, spec.dtype, std::move(in), attributes);
  }

  ValueId add_transpose(const Instruction& instruction, const Coordinates& at) {
    const Shape& from = shape_of(instruction.operands[0]);
    const auto& order = instruction.attributes.as<AxisOrder>().order;
    Coordinates source = at;
    for (int axis = 0; axis < at.rank(); ++axis) source[order[axis]] = at[axis];
    const ValueId own = part(instruction.operands[0], source);
    if (new_spec(own).shape.rank() < 2) return own;
    Shape shape;
    AxisOrder among_long;
    for (int axis = 0; axis < at.rank(); ++axis) {
      if (!axes_.is_long(from[order[axis]])) continue;
      among_long.order[shape.rank()] = static_cast<std::uint8_t>(part_axis(from, order[axis]));
      shape.push_back(new_spec(own).shape[among_long.order[shape.rank()]]);
    }
    return view(Op::transpose, own, shape, among_long);
  }

  /// A slice, a pad or a concat.
  ValueId add_move(const Instruction& instruction, Coordinates at) {
    const auto& [op, spec, operands, attributes] = instruction;
    const int axis = attributes.axis();
    const Shape& from = shape_of(operands[0]);
    if (axes_.is_long(from[axis])) {
      const int own_axis = part_axis(from, axis);
      Instruction move{
          op, {with_size(axes_.part_shape(from), own_axis, spec.shape[axis]), spec.dtype}, {}, OneAxis{own_axis}};
      if (op != Op::concat)
        move.attributes = SliceRange{own_axis, attributes.as<SliceRange>().start, attributes.as<SliceRange>().step};
      for (const ValueId operand : operands) move.operands.push_back(full(part(operand, at), shape_of(operand)));
      return view(Op::reshape, result_.add(std::move(move)), axes_.part_shape(spec.shape));
    }
    if (op == Op::concat) {
      auto operand = operands.begin();
      for (; at[axis] >= shape_of(*operand)[axis]; ++operand) at[axis] -= shape_of(*operand)[axis];
      return part(*operand, at);
    }
    const auto [same_axis, start, step] = attributes.as<SliceRange>();
    if (op == Op::slice) return part(operands[0], with_size(at, axis, start + at[axis] * step));
    const int64_t position = (at[axis] - start) / step;
    const bool is_inside = start + position * step == at[axis] && position >= 0 && position < from[axis];
    return is_inside ? part(operands[0], with_size(at, axis, position)) : nothing(spec.dtype);
  }

  /// A few terms make one chain, in which products fuse with the sums. More make several that run side by side.
  ValueId combined(Op reduction, DType dtype, std::vector<ValueId> terms) {
    const Op op = reduction == Op::sum ? Op::add : (reduction == Op::max ? Op::maximum : Op::minimum);
    const auto combine = [&](ValueId a, ValueId b) {
      return elementwise(op, dtype, {a, b}, op == Op::add ? Attributes(Contractible()) : Attributes());
    };
    const std::size_t chains = terms.size() > 8 ? 4 : 1;
    for (std::size_t index = chains; index < terms.size(); ++index)
      terms[index % chains] = combine(terms[index % chains], terms[index]);
    return chains == 1 ? terms[0] : combine(combine(terms[0], terms[1]), combine(terms[2], terms[3]));
  }

  ValueId add_reduction(const Instruction& instruction, const Coordinates& at) {
    const auto& [op, spec, operands, attributes] = instruction;
    const Shape& from = shape_of(operands[0]);
    const AxisMask reduced = attributes.as<ReducedAxes>().axes;
    const ValueId total = combined(op, spec.dtype, for_each_part(reduced_shape(from, ~reduced), [&](Coordinates own) {
                                     for (int axis = 0; axis < at.rank(); ++axis) own[axis] += at[axis];
                                     return part(instruction.operands[0], own);
                                   }));
    AxisMask long_axes = 0;
    for (int axis = 0; axis < from.rank(); ++axis) {
      if (has_axis(reduced, axis) && axes_.is_long(from[axis])) long_axes |= axis_bit(part_axis(from, axis));
    }
    if (long_axes == 0 || total == nothing(spec.dtype)) return total;
    const Spec kept{reduced_shape(axes_.part_shape(from), long_axes), spec.dtype};
    return view(Op::reshape, result_.add({op, kept, {full(total, from)}, ReducedAxes{long_axes}}),
                axes_.part_shape(spec.shape));
  }

  ValueId add_product(const Instruction& instruction, const Coordinates& at) {
    const auto& [op, spec, operands, attributes] = instruction;
    const Guard guard = is_floating(spec.dtype) ? attributes.as<Guard>() : Guard::none;
    const Op multiply =
        guard == Guard::none ? Op::multiply : (guard == Guard::both ? Op::mul_or_zero : Op::times_slope);
    const int last = at.rank() - 1;
    std::vector<ValueId> terms;
    for (int64_t depth = 0; depth < shape_of(operands[0]).back(); ++depth) {
      const auto factor = [&](ValueId id, int axis) {
        return aligned(part(id, with_size(at, axis, depth)), with_size(shape_of(id), axis, 1), instruction.spec.shape);
      };
      std::vector factors{factor(operands[0], last), factor(operands[1], last - 1)};
      if (guard == Guard::second) std::swap(factors[0], factors[1]);
      terms.push_back(elementwise(multiply, spec.dtype, std::move(factors)));
    }
    return combined(Op::sum, spec.dtype, std::move(terms));
  }

  ValueId add_gather(const Instruction& instruction, const Coordinates& at) {
    const auto& [op, spec, operands, attributes] = instruction;
    const int gathered = attributes.axis();
    ValueId source = whole(operands[0]);
    for (int axis = 0; axis < at.rank(); ++axis) {
      if (axis != gathered && axes_.is_small(spec.shape[axis])) source = pick(source, axis, at[axis]);
    }
    const Shape one_part = reduced_shape(spec.shape, axes_.small(spec.shape));
    const ValueId indices = view(Op::reshape, full(part(operands[1], at), spec.shape), one_part);
    return view(Op::reshape, result_.add({op, {one_part, spec.dtype}, {source, indices}, attributes}),
                axes_.part_shape(spec.shape));
  }

  const Program& program_;
  SmallAxes axes_;
  Program result_;
  // Per value of the old Program. Each form is made when it is first needed.
  std::vector<ValueId> wholes_;
  std::vector<std::vector<ValueId>> parts_;
  std::set<ValueId> strided_;  // the parts that are read from a whole value
  std::map<DType, ValueId> nothings_;
};

/// A product of several small matrices and one shared matrix has had their rows joined into one axis. This parts them.
std::optional<Program> with_batches_apart(const Program& program) {
  constexpr SmallAxes kAxes{8};
  const auto is_joined = [&](const Program& in, const Instruction& product) {
    if (product.op != Op::matmul || in[product.operands[0]].op != Op::reshape) return false;
    const Shape& apart = in[in[product.operands[0]].operands[0]].spec.shape;
    const Shape& shared = in[product.operands[1]].spec.shape;
    const int batch_rank = shared.rank() - 2;
    if (apart.rank() <= shared.rank() || !std::equal(shared.begin(), shared.begin() + batch_rank, apart.begin()))
      return false;
    const std::int64_t parts = kAxes.part_count(splice(apart, 0, batch_rank, {}));
    return apart.back() == shared[-2] && !kAxes.is_long(std::max(shared[-2], shared[-1])) && parts > apart.back() &&
           parts <= 128;
  };
  if (std::ranges::none_of(program.code, [&](const Instruction& x) { return is_joined(program, x); }))
    return std::nullopt;
  return simplify(rewritten(program, [&](ValueId, Instruction instruction, Program& result) {
    if (instruction.op == Op::reshape && result[instruction.operands[0]].op == Op::reshape)
      instruction.operands = result[instruction.operands[0]].operands;
    if (!is_joined(result, instruction)) return result.add(std::move(instruction));
    const Spec joined = instruction.spec;
    ValueId& shared = instruction.operands[1];
    instruction.operands[0] = result[instruction.operands[0]].operands[0];
    instruction.spec.shape = with_size(result[instruction.operands[0]].spec.shape, -1, joined.shape[-1]);
    const Shape repeated = with_size(instruction.spec.shape, -2, result[shared].spec.shape[-2]);
    const AxisMask new_axes = all_axes(repeated.rank() - 2) & ~all_axes(joined.shape.rank() - 2);
    shared = result.add({Op::reshape, {reduced_shape(repeated, new_axes), joined.dtype}, {shared}});
    shared = result.add({Op::broadcast, {repeated, joined.dtype}, {shared}});
    return result.add({Op::reshape, joined, {result.add(std::move(instruction))}});
  }));
}

}  // namespace

std::optional<Program> unroll_small_axes(const Program& program, const Target& target) {
  if (target.generated_vector_bytes == 0) return std::nullopt;
  const std::optional<Program> apart = with_batches_apart(program);
  const Program& prepared = apart ? *apart : program;
  const Unrolling unrolling = choose_unrolling(prepared, target);
  if (unrolling.is_unrolled.empty()) return std::nullopt;
  return Unroller(prepared, unrolling).finish();
}

}  // namespace weft::detail
