#include "codegen/c_printer.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "codegen/element.hpp"
#include "core/fail.hpp"

namespace weft::detail::c {

namespace {

std::string_view code_type_name(CodeType type) {
  return std::array{"f32", "f64", "u32", "u64", "bool", "bool"}[static_cast<int>(type)];
}

template <class Bits, class T>
std::string literal_of(T value, std::string_view suffix) {
  if (value != 0 && !std::isnormal(value))
    return fmt::format("AS_F{}({:#x}U{})", 8 * sizeof(T), std::bit_cast<Bits>(value), suffix.empty() ? "L" : "");
  std::string text = fmt::format("{}", value);
  if (text.find_first_of(".e") == std::string::npos) text += ".0";
  return std::signbit(value) ? fmt::format("({}{})", text, suffix) : text.append(suffix);
}

/// {0} to {2} are the operands, and {3} is the immediate.
std::string_view line_pattern(const Line& line) {
  const auto by_type = [&](auto... patterns) { return std::array{patterns...}[static_cast<int>(line.type)]; };
  switch (line.opcode) {
    case Opcode::constant: return is_wide(line.type) ? "{3:#x}UL" : "{3:#x}U";
    case Opcode::add: return "{0} + {1}";
    case Opcode::subtract: return "{0} - {1}";
    case Opcode::multiply: return "{0} * {1}";
    case Opcode::divide: return "{0} / {1}";
    case Opcode::fma: return "fma({0}, {1}, {2})";
    case Opcode::fms: return "fma({0}, {1}, -{2})";
    case Opcode::fnma: return "fma(-{0}, {1}, {2})";
    case Opcode::negative: return "-{0}";
    case Opcode::abs: return "fabs({0})";
    case Opcode::sqrt: return "sqrt({0})";
    case Opcode::copysign: return "copysign({0}, {1})";
    case Opcode::lesser: return "{0} < {1} ? {0} : {1}";
    case Opcode::greater: return "{0} > {1} ? {0} : {1}";
    case Opcode::bit_and: return "{0} & {1}";
    case Opcode::bit_or: return "{0} | {1}";
    case Opcode::bit_xor: return "{0} ^ {1}";
    case Opcode::shift_left: return "{0} << {3}";
    case Opcode::shift_right: return "{0} >> {3}";
    case Opcode::reinterpret: return by_type("AS_F32({0})", "AS_F64({0})", "BITS_OF_F32({0})", "BITS_OF_F64({0})");
    case Opcode::equal: return "{0} == {1}";
    case Opcode::not_equal: return "{0} != {1}";
    case Opcode::less: return "{0} < {1}";
    case Opcode::less_equal: return "{0} <= {1}";
    case Opcode::variable: return "{0}";
    default: return "{0} ? {1} : {2}";
  }
}

/// `names` has one for each line.
std::string line_text(const Line& line, std::span<const std::string> names) {
  std::array<std::string_view, 3> in;
  int count = 0;
  for (; count < 3 && line.operands[count] >= 0; ++count) in[count] = names[line.operands[count]];
  if (line.opcode == Opcode::constant && is_float(line.type)) {
    return is_wide(line.type) ? float_literal(std::bit_cast<double>(line.immediate))
                              : float_literal(std::bit_cast<float>(static_cast<std::uint32_t>(line.immediate)));
  }
  if (line.opcode != Opcode::call) {
    const auto immediate = static_cast<std::uint64_t>(line.immediate);
    return fmt::format(fmt::runtime(line_pattern(line)), in[0], in[1], in[2], immediate);
  }
  // These three are in maths/scalar_floats-inl.hpp, and the rest in the C library.
  const auto op = static_cast<Op>(line.immediate);
  const bool is_own = op == Op::floor_divide || op == Op::remainder || op == Op::polygamma;
  return fmt::format("{}{}{}({})", name_of(op), is_own ? "_" : "", is_own ? code_type_name(line.type) : "",
                     fmt::join(std::span(in).first(count), ", "));
}

/// The Code, whose first lines are the arguments, and the result.
std::pair<Code, LineId> code_for(Op op, DType dtype) {
  const CodeType type = dtype == DType::f32 ? CodeType::f32 : CodeType::f64;
  CodeBuilder builder;
  std::vector<LineId> arguments;
  for (int number = 0; number < info_of(op).operand_count; ++number) {
    arguments.push_back(builder.add({.opcode = Opcode::argument, .type = type, .immediate = number}));
  }
  const LineId result = add_element(builder, op, arguments);
  return {std::move(builder).finish(result), result};
}

}  // namespace

std::string float_literal(float value) { return literal_of<std::uint32_t>(value, "f"); }
std::string float_literal(double value) { return literal_of<std::uint64_t>(value, ""); }

std::string formula_name(Op op, DType dtype) {
  return fmt::format("{}_{}", name_of(op), dtype == DType::f32 ? "f32" : "f64");
}

std::string float_expression(Op op, DType dtype, std::span<const std::string> in) {
  if (has_formula(op)) return fmt::format("{}({})", formula_name(op, dtype), fmt::join(in, ", "));
  const auto [code, result] = code_for(op, dtype);
  return line_text(code.lines[result], in);
}

std::string formula_function(Op op, DType dtype) {
  const auto [code, result] = code_for(op, dtype);
  const std::string_view type = code_type_name(code.lines[result].type);
  std::vector<std::string> names(code.lines.size());
  std::vector<std::string> parameters;
  for (int number = 0; number < info_of(op).operand_count; ++number)
    parameters.push_back(fmt::format("{} v{}", type, number));
  std::string body;
  for (const LineId id : code.order) {
    const Line& line = code.lines[id];
    names[id] = line.opcode == Opcode::constant ? line_text(line, names) : fmt::format("v{}", id);
    switch (line.opcode) {
      case Opcode::argument:
      case Opcode::constant: break;
      case Opcode::begin_patch: body += fmt::format("if ({}) {{\n", names[line.operands[0]]); break;
      case Opcode::assign: body += fmt::format("{} = {};\n", names[line.operands[0]], names[line.operands[1]]); break;
      case Opcode::end_patch: body += "}\n"; break;
      default: body += fmt::format("{} {} = {};\n", code_type_name(line.type), names[id], line_text(line, names));
    }
  }
  return fmt::format("DEVICE {} {}({}) {{\n{}return {};\n}}\n", type, formula_name(op, dtype),
                     fmt::join(parameters, ", "), body, names[result]);
}

}  // namespace weft::detail::c
