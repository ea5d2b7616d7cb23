#include "codegen/nest/operations.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "codegen/element.hpp"

namespace weft::detail {

namespace {

bool is_among(Op op, std::initializer_list<Op> ops) { return std::ranges::find(ops, op) != ops.end(); }

bool is_comparison(Op op) { return is_among(op, {Op::equal, Op::not_equal, Op::less, Op::less_equal}); }

LineId add_not(CodeBuilder& builder, LineId mask) {
  return builder.add(Opcode::bit_xor, builder.add_bits(builder[mask].type, builder[mask].lanes, -1), mask);
}

LineId add_on_masks(CodeBuilder& builder, Op op, LineId a, LineId b) {
  b = mask_for(builder, b, builder[a].type);
  switch (op) {
    case Op::logical_not: return add_not(builder, a);
    case Op::equal: return add_not(builder, builder.add(Opcode::bit_xor, a, b));
    case Op::less: return builder.add(Opcode::and_not, a, b);
    case Op::less_equal: return add_not(builder, builder.add(Opcode::and_not, b, a));
    case Op::not_equal:
    case Op::bitwise_xor: return builder.add(Opcode::bit_xor, a, b);
    default: {
      const bool needs_both = is_among(op, {Op::logical_and, Op::bitwise_and, Op::minimum});
      return builder.add(needs_both ? Opcode::bit_and : Opcode::bit_or, a, b);
    }
  }
}

LineId add_on_integers(CodeBuilder& builder, Op op, LineId a, LineId b) {
  const auto zero = [&] { return builder.add_bits(builder[a].type, builder[a].lanes, 0); };
  const auto less = [&](LineId x, LineId y) { return builder.add_comparison(Opcode::less, x, y); };
  switch (op) {
    case Op::negative: return builder.add(Opcode::subtract, zero(), a);
    case Op::abs: return add_on_integers(builder, Op::maximum, a, builder.add(Opcode::subtract, zero(), a));
    case Op::relu: return add_on_integers(builder, Op::maximum, a, zero());
    case Op::add: return builder.add(Opcode::add, a, b);
    case Op::subtract: return builder.add(Opcode::subtract, a, b);
    case Op::maximum: return builder.add(Opcode::select, less(a, b), b, a);
    case Op::minimum: return builder.add(Opcode::select, less(a, b), a, b);
    case Op::bitwise_and: return builder.add(Opcode::bit_and, a, b);
    case Op::bitwise_or: return builder.add(Opcode::bit_or, a, b);
    case Op::bitwise_xor: return builder.add(Opcode::bit_xor, a, b);
    case Op::equal: return builder.add_comparison(Opcode::equal, a, b);
    case Op::not_equal: return add_not(builder, builder.add_comparison(Opcode::equal, a, b));
    case Op::less: return less(a, b);
    case Op::less_equal: return add_not(builder, less(b, a));
    default: break;
  }
  if (builder[a].type == CodeType::i32) return builder.add(Opcode::multiply, a, b);
  // Vectors of int64 have no product, but one factor is usually a constant. Its bits are added up.
  if (builder[a].opcode == Opcode::constant) std::swap(a, b);
  const std::int64_t factor = builder[b].immediate;
  if (builder[b].opcode != Opcode::constant || factor < 0 || std::popcount<std::uint64_t>(factor) > 6)
    return builder.add_as(Opcode::call, CodeType::i64, a, b, static_cast<std::int64_t>(Op::multiply));
  LineId total = zero();
  for (int bit = 0; bit < 63; ++bit) {
    if ((factor >> bit & 1) != 0)
      total = builder.add(Opcode::add, total, builder.add_as(Opcode::shift_left, CodeType::i64, a, -1, bit));
  }
  return total;
}

/// Each half of the bits becomes the mantissa of a float64, and only their sum is rounded.
LineId add_float64_of(CodeBuilder& builder, LineId integer) {
  const int lanes = builder[integer].lanes;
  const auto bits = [&](std::int64_t value) { return builder.add_bits(CodeType::i64, lanes, value); };
  const auto as_float = [&](LineId id) { return builder.add_as(Opcode::reinterpret, CodeType::f64, id); };
  const LineId low =
      builder.add(Opcode::bit_or, builder.add(Opcode::bit_and, integer, bits(0xFFFFFFFF)), bits(0x4330000000000000));
  const LineId high = builder.add(Opcode::bit_xor, builder.add_as(Opcode::shift_right, CodeType::i64, integer, -1, 32),
                                  bits(0x4530000080000000));
  const LineId bias = builder.add_number(CodeType::f64, lanes, 0x1p84 + 0x1p63 + 0x1p52);
  return builder.add(Opcode::add, builder.add(Opcode::subtract, as_float(high), bias), as_float(low));
}

/// The processor converts what an int32 holds. The rest, and NaN, go to the scalar function.
LineId add_integer_of(CodeBuilder& builder, LineId x, DType to) {
  const LineId is_small = builder.add_comparison(Opcode::less, builder.add(Opcode::abs, x),
                                                 builder.add_number(builder[x].type, builder[x].lanes, 0x1p31));
  const LineId narrow = builder.add_as(Opcode::convert, CodeType::i32, x);
  const LineId result =
      builder.add_variable(to == DType::i32 ? narrow : builder.add_as(Opcode::convert, CodeType::i64, narrow));
  builder.add_patch(add_not(builder, is_small), [&] {
    builder.assign(result, builder.add_as(Opcode::call, code_type(to), x, -1, static_cast<std::int64_t>(Op::cast)));
  });
  return result;
}

LineId add_cast(CodeBuilder& builder, LineId x, DType from, DType to) {
  const CodeType type = code_type(to);
  const int lanes = builder[x].lanes;
  if (from == to) return x;
  if (from == DType::boolean)
    return builder.add(Opcode::bit_and, mask_for(builder, x, type), builder.add_number(type, lanes, 1));
  if (to == DType::boolean)
    return add_operation(builder, Op::not_equal, from, to, std::array{x, builder.add_bits(code_type(from), lanes, 0)});
  if (is_floating(from) && is_integer(to)) return add_integer_of(builder, x, to);
  if (from == DType::i64 && is_floating(to)) return add_cast(builder, add_float64_of(builder, x), DType::f64, to);
  return builder.add_as(Opcode::convert, type, x);
}

}  // namespace

bool can_generate(Op op, DType operand, DType result) {
  const auto fits = [](DType dtype) {
    return dtype == DType::f32 || dtype == DType::f64 || dtype == DType::i32 || dtype == DType::i64 ||
           dtype == DType::boolean;
  };
  if (!fits(operand) || !fits(result)) return false;
  const bool has_bools = operand == DType::boolean || result == DType::boolean;
  if (op == Op::sum || op == Op::scatter_add) return !has_bools;
  if (kind_of(op) != OpKind::elementwise || !has_bools) return true;
  return is_comparison(op) || is_among(op, {Op::cast, Op::copy, Op::where}) ||
         (operand == DType::boolean && is_among(op, {Op::logical_and, Op::logical_or, Op::logical_not, Op::bitwise_and,
                                                     Op::bitwise_or, Op::bitwise_xor, Op::maximum, Op::minimum}));
}

bool needs_call(Op op) {
  return is_among(op, {Op::floor_divide, Op::remainder, Op::pow, Op::shift_left, Op::shift_right, Op::lgamma,
                       Op::polygamma, Op::nextafter});
}

CodeType code_type(DType dtype) {
  switch (dtype) {
    case DType::f32: return CodeType::f32;
    case DType::f64: return CodeType::f64;
    case DType::i32: return CodeType::i32;
    case DType::i64: return CodeType::i64;
    default: return CodeType::mask32;
  }
}

LineId add_scalar(CodeBuilder& builder, Scalar value, int lanes) {
  std::int64_t bits = 0;
  std::memcpy(&bits, value.bytes(), size_of(value.dtype()));
  return builder.add_bits(code_type(value.dtype()), lanes, value.dtype() == DType::boolean ? -bits : bits);
}

LineId mask_for(CodeBuilder& builder, LineId mask, CodeType type) {
  const Line line = builder[mask];
  if (is_wide(line.type) == is_wide(type)) return mask;
  if (line.opcode == Opcode::constant)
    return builder.add_bits(mask_like(type), line.lanes, line.immediate != 0 ? -1 : 0);
  return builder.add_as(Opcode::convert, mask_like(type), mask);
}

LineId add_operation(CodeBuilder& builder, Op op, DType operand, DType result, std::span<const LineId> operands) {
  const LineId a = operands.front();
  const LineId last = operands.back();
  if (op == Op::copy) return a;
  if (needs_call(op)) {
    const LineId second = operands.size() > 1 ? last : -1;
    return builder.add_as(Opcode::call, code_type(result), a, second, static_cast<std::int64_t>(op));
  }
  if (op == Op::cast) return add_cast(builder, a, operand, result);
  if (op == Op::where) {
    const CodeType type = builder[last].type;
    const LineId chosen = operand == DType::boolean ? mask_for(builder, operands[1], type) : operands[1];
    return builder.add(Opcode::select, mask_for(builder, a, type), chosen, last);
  }
  if (operand == DType::boolean) return add_on_masks(builder, op, a, last);
  return is_floating(operand) ? add_element(builder, op, operands) : add_on_integers(builder, op, a, last);
}

LineId add_combination(CodeBuilder& builder, Op reduction, DType dtype, LineId a, LineId b) {
  const Op op = reduction == Op::sum ? Op::add : (reduction == Op::max ? Op::maximum : Op::minimum);
  return add_operation(builder, op, dtype, dtype, std::array{a, b});
}

}  // namespace weft::detail
