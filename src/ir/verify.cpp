#include "ir/verify.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ir/compound.hpp"
#include "ir/printer.hpp"

namespace weft::detail {

namespace {

bool broadcasts_to(const Shape& from, const Shape& to) {
  for (int axis = -from.rank(); axis < 0 && from.rank() <= to.rank(); ++axis) {
    if (from[axis] != 1 && from[axis] != to[axis]) return false;
  }
  return from.rank() <= to.rank();
}

/// Equal but for the size on `axis`.
bool match_beside(const Shape& a, const Shape& b, int axis) {
  return a.rank() == b.rank() && axis >= 0 && axis < a.rank() && with_size(a, axis, b[axis]) == b;
}

/// Whether `part` is every `step`th position of `whole` from `start` on.
bool lies_within(const Shape& part, const Shape& whole, const Attributes& cut) {
  if (!match_beside(part, whole, cut.axis)) return false;
  const auto [low, high] = std::minmax({cut.start, cut.start + (part[cut.axis] - 1) * cut.step});
  return part[cut.axis] == 0 || (low >= 0 && high < whole[cut.axis]);
}

bool is_permuted(const Shape& from, const Shape& to, const Attributes& attributes) {
  AxisMask seen = 0;
  for (int axis = 0; axis < to.rank() && from.rank() == to.rank(); ++axis) {
    const int source = attributes.order[axis];
    if (source < from.rank() && from[source] == to[axis]) seen |= axis_bit(source);
  }
  return from.rank() == to.rank() && seen == all_axes(to.rank());
}

/// The dtype of each of a loop's operands and results is that of its body, and what is scanned has one more axis.
bool fits_loop(const LoopDefinition& loop, std::span<const Spec> operands) {
  const Program& body = loop.body;
  const auto fits = [&](const Spec& outer, const Spec& inner, bool is_stack) {
    return outer.dtype == inner.dtype &&
           outer.shape == (is_stack ? splice(inner.shape, 0, 0, {loop.length}) : inner.shape);
  };
  if (std::ssize(operands) != body.input_count + (loop.limit == Limit::count ? 1 : 0)) return false;
  if (loop.results.size() != body.outputs.size() || loop.carry_count > std::ssize(body.outputs)) return false;
  for (ValueId input = 0; input < body.input_count; ++input) {
    const bool is_carry = input < loop.carry_count;
    if (!fits(operands[input], body[input].spec, !is_carry && input < loop.carry_count + loop.scanned_count))
      return false;
    if (is_carry && !fits(operands[input], body[body.outputs[input]].spec, false)) return false;
  }
  for (int result = 0; result < std::ssize(loop.results); ++result) {
    if (!fits(loop.results[result], body[body.outputs[result]].spec, result >= loop.carry_count)) return false;
  }
  return true;
}

/// For an op that has operands, and is not compound.
bool has_its_shape(const Instruction& instruction, std::span<const Spec> operands) {
  const Attributes& attributes = instruction.attributes;
  const Shape& result = instruction.spec.shape;
  const Shape& x = operands.front().shape;
  const Shape& y = operands.back().shape;
  const auto all = [&](const auto& holds) { return std::ranges::all_of(operands, holds, &Spec::shape); };
  switch (kind_of(instruction.op)) {
    case OpKind::elementwise: return all([&](const Shape& shape) { return broadcasts_to(shape, result); });
    case OpKind::reduction: return result == reduced_shape(x, attributes.axes);
    case OpKind::window:
      return result.rank() > kLeadingAxes && all([&](const Shape& shape) { return shape.rank() == result.rank(); });
    default: break;
  }
  switch (instruction.op) {
    case Op::iota: return true;
    case Op::reshape: return x.elements() == result.elements();
    case Op::transpose: return is_permuted(x, result, attributes);
    case Op::broadcast: return broadcasts_to(x, result);
    case Op::slice: return lies_within(result, x, attributes);
    case Op::pad: return lies_within(x, result, attributes);
    case Op::gather: return y == result && match_beside(x, result, attributes.axis);
    case Op::scatter_add: return x == y && match_beside(x, result, attributes.axis);
    case Op::matmul:
      return result.rank() >= 2 && match_beside(x, result, result.rank() - 1) &&
             match_beside(y, result, result.rank() - 2) && x[-1] == y[-2];
    case Op::concat: {
      if (!all([&](const Shape& shape) { return match_beside(shape, result, attributes.axis); })) return false;
      std::int64_t length = 0;
      for (const Spec& part : operands) length += part.shape[attributes.axis];
      return length == result[attributes.axis];
    }
    default: return x == result;
  }
}

bool has_its_dtype(const Instruction& instruction, std::span<const Spec> operands) {
  const DType result = instruction.spec.dtype;
  const DType x = operands.front().dtype;
  const DType y = operands.back().dtype;
  switch (instruction.op) {
    case Op::iota:
    case Op::cast: return true;
    case Op::real:
    case Op::imag: return is_complex(x) && result == real_dtype(x);
    case Op::make_complex: return is_complex(result) && x == y && x == real_dtype(result);
    case Op::equal:
    case Op::not_equal:
    case Op::less:
    case Op::less_equal: return x == y && result == DType::boolean;
    case Op::where: return operands.size() == 3 && x == DType::boolean && operands[1].dtype == result && y == result;
    case Op::require: return x == DType::boolean && y == DType::i64 && result == DType::i64;
    case Op::gather:
    case Op::scatter_add: return x == result && y == DType::i64;
    case Op::matmul: return x == y && (x == result || (is_half(x) && result == DType::f32));
    case Op::multiply:
    case Op::mul_or_zero:
    case Op::times_slope:
    case Op::divide: return real_dtype(x) == real_dtype(y) && result == (is_complex(x) ? x : y);
    default: return std::ranges::count(operands, result, &Spec::dtype) == std::ssize(operands);
  }
}

/// Null if nothing is.
const char* fault_of(const Program& program, ValueId id) {
  const Instruction& instruction = program[id];
  const auto& [op, spec, ids, attributes] = instruction;
  if ((op == Op::input) != (id < program.input_count)) return "the inputs are not the first instructions";
  std::vector<Spec> operands;
  for (const ValueId operand : ids) {
    if (operand < 0 || operand >= id) return "an operand does not come before it";
    if ((kind_of(program[operand].op) == OpKind::compound) != (op == Op::result))
      return "only `result` reads a compound op";
    operands.push_back(program[operand].spec);
  }
  const auto is_like = [&](const Spec& other) {
    return other.shape == instruction.spec.shape && other.dtype == instruction.spec.dtype;
  };
  const auto picks = [&](const auto& all, auto spec_of) {
    const std::int64_t number = instruction.attributes.start;
    return number >= 0 && number < std::ssize(all) && is_like(std::invoke(spec_of, all[number]));
  };
  if (op == Op::constant) return picks(program.constants, &Array::spec) ? nullptr : "there is no such constant";
  if (op == Op::fill) return attributes.value.dtype() == spec.dtype ? nullptr : "its value has another dtype";
  if (op == Op::loop) return fits_loop(*loop_of(op, attributes), operands) ? nullptr : "it does not fit its body";
  if (kind_of(op) == OpKind::source || kind_of(op) == OpKind::compound) return nullptr;
  if (operands.empty()) return "it has no operand";
  if (op == Op::result)
    return picks(program[ids[0]].attributes.definition->results, std::identity()) ? nullptr : "there is no such result";
  if (!has_its_shape(instruction, operands)) return "its shape does not follow from its operands";
  return has_its_dtype(instruction, operands) ? nullptr : "its dtype does not follow from its operands";
}

}  // namespace

void verify(const Program& program, std::string_view maker) {
  const auto refuse = [&](const std::string& what) {
    fail("This is a fault in Weft: after {}, {}. The Program is:\n{}", maker, what, to_text(program));
  };
  for (ValueId id = 0; id < program.size(); ++id) {
    if (const LoopDefinition* loop = loop_of(program[id].op, program[id].attributes)) verify(loop->body, maker);
    if (const char* fault = fault_of(program, id)) refuse(fmt::format("%{} is wrong: {}", id, fault));
  }
  const auto is_value = [&](ValueId id) { return id >= 0 && id < program.size(); };
  if (!std::ranges::all_of(program.outputs, is_value)) refuse("an output is no value");
}

}  // namespace weft::detail
