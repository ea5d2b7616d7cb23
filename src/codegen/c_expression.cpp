#include "codegen/c_expression.hpp"

#include "codegen/c_printer.hpp"
#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace weft::detail::c {

namespace {

// In these patterns {0} to {2} are the operands, {T} is their type, and {U} is an unsigned type in which T wraps.

std::string_view integer_pattern(Op op, DType dtype) {
  switch (op) {
    case Op::negative: return "({T})(0 - ({U}){0})";
    case Op::abs: return is_signed_integer(dtype) ? "{0} < 0 ? ({T})(0 - ({U}){0}) : {0}" : "{0}";
    case Op::add: return "({T})(({U}){0} + ({U}){1})";
    case Op::subtract: return "({T})(({U}){0} - ({U}){1})";
    case Op::multiply:
    case Op::times_slope:
    case Op::mul_or_zero: return "({T})(({U}){0} * ({U}){1})";
    case Op::floor_divide:
      return is_signed_integer(dtype) ? "({T})floor_divide_i64({0}, {1})" : "{1} == 0 ? 0 : {0} / {1}";
    case Op::remainder: return is_signed_integer(dtype) ? "({T})remainder_i64({0}, {1})" : "{1} == 0 ? 0 : {0} % {1}";
    case Op::pow: return is_signed_integer(dtype) ? "({T})pow_i64({0}, {1})" : "({T})pow_u64({0}, {1})";
    case Op::relu: return "{0} > 0 ? {0} : ({T})0";
    case Op::maximum:
    case Op::logical_or: return "{0} > {1} ? {0} : {1}";
    case Op::minimum:
    case Op::logical_and: return "{0} < {1} ? {0} : {1}";
    case Op::logical_not: return "!{0}";
    case Op::bitwise_and: return "{0} & {1}";
    case Op::bitwise_or: return "{0} | {1}";
    case Op::bitwise_xor: return "{0} ^ {1}";
    case Op::shift_left: return "(u64){1} < 8 * sizeof({T}) ? ({T})(({U}){0} << {1}) : 0";
    case Op::shift_right:
      return is_signed_integer(dtype) ? "(u64){1} < 8 * sizeof({T}) ? {0} >> {1} : {0} < 0 ? -1 : 0"
                                      : "{1} < 8 * sizeof({T}) ? {0} >> {1} : 0";
    case Op::threefry: return "threefry({0}, {1})";
    default: return "";
  }
}

/// Empty for an op on floats that Code can express.
std::string_view pattern(Op op, DType dtype) {
  switch (op) {
    case Op::copy: return "{0}";
    case Op::real: return "{0}.x";
    case Op::imag: return "{0}.y";
    case Op::make_complex: return "make_complex_{T}({0}, {1})";
    case Op::equal: return "{0} == {1}";
    case Op::not_equal: return "{0} != {1}";
    case Op::less: return "{0} < {1}";
    case Op::less_equal: return "{0} <= {1}";
    case Op::where: return "{0} ? {1} : {2}";
    default: return is_floating(dtype) ? "" : integer_pattern(op, dtype);
  }
}

std::string cast(const std::string& x, DType from, DType to) {
  if (is_half(from)) return fmt::format("from_{}({})", from, x);
  if (is_half(to)) return fmt::format("to_{}({})", to, x);
  if (to == DType::boolean) return fmt::format("{} != 0", x);
  if (!is_floating(from) || is_floating(to)) return fmt::format("({}){}", type_name(to), x);
  const Scalar lowest = reduction_identity(Op::max, to);
  const Scalar highest = reduction_identity(Op::min, to);
  return fmt::format("{0} != {0} ? ({1})0 : {0} <= {2} ? {3} : {0} >= {4} ? {5} : ({1}){0}", x, type_name(to),
                     literal(lowest.to(from)), literal(lowest), literal(highest.to(from)), literal(highest));
}

}  // namespace

std::string_view type_name(DType dtype) {
  constexpr std::array kNames{"u8",  "i8",  "i16", "i32", "i64", "u8",  "u16", "u32",
                              "u64", "f32", "f64", "u16", "u16", "c64", "c128"};
  return kNames[static_cast<std::size_t>(dtype)];
}

std::string literal(Scalar value) {
  if (is_half(value.dtype())) return literal(Scalar::from_bytes(DType::u16, value.bytes()));
  if (is_complex(value.dtype())) {
    const DType part = real_dtype(value.dtype());
    const auto z = value.as<std::complex<double>>();
    const std::array parts{literal(Scalar(z.real()).to(part)), literal(Scalar(z.imag()).to(part))};
    return expression(Op::make_complex, part, value.dtype(), parts);
  }
  if (is_floating(value.dtype()))
    return value.dtype() == DType::f32 ? float_literal(value.as<float>()) : float_literal(value.as<double>());
  const auto bits = value.as<std::uint64_t>();
  const bool is_short = bits + (is_signed_integer(value.dtype()) ? INT32_MAX : 0) <= 2ULL * INT32_MAX;
  return is_short ? fmt::format("({}){}", type_name(value.dtype()), static_cast<std::int64_t>(bits))
                  : fmt::format("({}){:#x}UL", type_name(value.dtype()), bits);
}

std::string expression(Op op, DType operand, DType result, std::span<const std::string> in) {
  if (op == Op::cast) return cast(in[0], operand, result);
  const std::string_view text = pattern(op, operand);
  if (text.empty() && is_floating(operand)) return float_expression(op, operand, in);
  if (text.empty()) fail("{}: there is no C code for {}.", name_of(op), operand);
  return fmt::format(fmt::runtime(text), in.front(), in[in.size() / 2], in.back(), fmt::arg("T", type_name(operand)),
                     fmt::arg("U", size_of(operand) == 8 ? "u64" : "u32"));
}

std::string combination(Op reduction, DType dtype, const std::string& a, const std::string& b) {
  const Op op = reduction == Op::sum ? Op::add : (reduction == Op::max ? Op::maximum : Op::minimum);
  return expression(op, dtype, dtype, std::array{a, b});
}

std::string multiply_add(DType dtype, const std::string& a, const std::string& b, const std::string& c) {
  if (is_floating(dtype)) return fmt::format("fma({}, {}, {})", a, b, c);
  return combination(Op::sum, dtype, expression(Op::multiply, dtype, dtype, std::array{a, b}), c);
}

}  // namespace weft::detail::c
