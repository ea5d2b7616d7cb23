#include "codegen/element.hpp"

#include <limits>
#include <numbers>

#include "codegen/maths/polynomials.hpp"

namespace weft::detail {

namespace {

/// Where formulas write, and with how many lanes. A literal in a formula has no operand that could tell it.
thread_local CodeBuilder* formula_builder = nullptr;
thread_local int formula_lanes = 1;

/// The formulas, in the vocabulary that writes Code. maths/formulas-inl.hpp defines each word.
template <class T>
struct CodeFormulas {
  static constexpr CodeType kFloat = sizeof(T) == 4 ? CodeType::f32 : CodeType::f64;
  static constexpr bool kHasFma = true;
  static constexpr bool kHasScale = false;

  struct Value {
    LineId id;
  };

  static Value add(Opcode opcode, Value a, Value b = {-1}, Value c = {-1}) {
    return {formula_builder->add(opcode, a.id, b.id, c.id)};
  }
  static Value add(Opcode opcode, CodeType type, Value a, std::int64_t immediate = 0) {
    return {formula_builder->add_as(opcode, type, a.id, -1, immediate)};
  }

  struct Mask : Value {
    friend Mask operator&&(Mask a, Mask b) { return {add(Opcode::bit_and, a, b)}; }
    friend Mask operator||(Mask a, Mask b) { return {add(Opcode::bit_or, a, b)}; }
    friend Mask operator!=(Mask a, Mask b) { return {add(Opcode::bit_xor, a, b)}; }
  };

  static Mask compare(Opcode opcode, Value a, Value b) { return {formula_builder->add_comparison(opcode, a.id, b.id)}; }

  struct Real : Value {
    Real(Value value) : Value(value) {}
    Real(double number) : Value{formula_builder->add_number(kFloat, formula_lanes, number)} {}

    friend Real operator-(Real x) { return add(Opcode::negative, x); }
    friend Real operator+(Real a, Real b) { return add(Opcode::add, a, b); }
    friend Real operator-(Real a, Real b) { return add(Opcode::subtract, a, b); }
    friend Real operator*(Real a, Real b) { return add(Opcode::multiply, a, b); }
    friend Real operator/(Real a, Real b) { return add(Opcode::divide, a, b); }
    friend Mask operator==(Real a, Real b) { return compare(Opcode::equal, a, b); }
    friend Mask operator<(Real a, Real b) { return compare(Opcode::less, a, b); }
    friend Mask operator>(Real a, Real b) { return b < a; }
  };

  struct Bits : Value {
    Bits(Value value) : Value(value) {}
    Bits(int number) : Value{formula_builder->add_bits(integer_like(kFloat), formula_lanes, number)} {}

    friend Bits operator+(Bits a, Bits b) { return add(Opcode::add, a, b); }
    friend Bits operator-(Bits a, Bits b) { return add(Opcode::subtract, a, b); }
    friend Bits operator&(Bits a, Bits b) { return add(Opcode::bit_and, a, b); }
    friend Bits operator^(Bits a, Bits b) { return add(Opcode::bit_xor, a, b); }
    friend Mask operator==(Bits a, Bits b) { return compare(Opcode::equal, a, b); }
  };

  static Real fma(Real a, Real b, Real c) { return add(Opcode::fma, a, b, c); }
  static Real fms(Real a, Real b, Real c) { return add(Opcode::fms, a, b, c); }
  static Real fnma(Real a, Real b, Real c) { return add(Opcode::fnma, a, b, c); }
  static Real abs(Real x) { return add(Opcode::abs, x); }
  static Real sqrt(Real x) { return add(Opcode::sqrt, x); }
  static Real copysign(Real size, Real sign) { return add(Opcode::copysign, size, sign); }
  static Mask is_nan(Real x) { return compare(Opcode::not_equal, x, x); }
  static Real lesser(Real a, Real b) { return add(Opcode::lesser, a, b); }
  static Real greater(Real a, Real b) { return add(Opcode::greater, a, b); }
  static Real select(Mask mask, Real a, Real b) { return add(Opcode::select, mask, a, b); }
  static Real only_if(Mask mask, Real x) { return select(mask, x, 0); }
  static Real zero_if(Mask mask, Real x) { return select(mask, 0, x); }
  template <Op Function>
  static Real library(Real x) {
    return add(Opcode::call, kFloat, x, static_cast<std::int64_t>(Function));
  }

  static Bits bits_of(Real x) { return add(Opcode::reinterpret, integer_like(kFloat), x); }
  static Real from_bits(Bits bits) { return add(Opcode::reinterpret, kFloat, bits); }
  template <int Count>
  static Bits shift_left(Bits bits) {
    return add(Opcode::shift_left, integer_like(kFloat), bits, Count);
  }
  template <int Count>
  static Bits shift_right(Bits bits) {
    return add(Opcode::shift_right, integer_like(kFloat), bits, Count);
  }

  template <auto Rare>
  static Real patch(Mask mask, Real usual, auto... arguments) {
    const Value result{formula_builder->add_variable(usual.id)};
    formula_builder->add_patch(
        mask.id, [&] { formula_builder->assign(result.id, select(mask, Rare(arguments...), result).id); });
    return result;
  }

#define WEFT_FORMULA static
#include "codegen/maths/formulas-inl.hpp"
#undef WEFT_FORMULA

  static LineId slope_beside_tanh(LineId value, LineId argument) {
    const Real x = Value{argument};
    const Real t = doubled_expm1(x);
    return patch<&tanh_slope_in_tail>(abs(x) > kSaturated, fma(t, 4, 4) / ((t + 2) * (t + 2)), Real(Value{value}), x)
        .id;
  }

  static LineId call(Real (*formula)(Real), std::span<const LineId> in) { return formula(Value{in[0]}).id; }
  static LineId call(Real (*formula)(Real, Real), std::span<const LineId> in) {
    return formula(Value{in[0]}, Value{in[1]}).id;
  }

  static LineId add_formula(Op op, std::span<const LineId> operands) {
    switch (op) {
#define WEFT_FORMULA_CASE(name, ...) \
  case Op::name: return call(&name, operands);
      WEFT_MATHS_OPS(WEFT_FORMULA_CASE)
      WEFT_PIECEWISE_OPS(WEFT_FORMULA_CASE)
#undef WEFT_FORMULA_CASE
      default: return -1;
    }
  }
};

}  // namespace

bool has_formula(Op op) {
  switch (op) {
#define WEFT_FORMULA_CASE(name, ...) case Op::name:
    WEFT_MATHS_OPS(WEFT_FORMULA_CASE)
    WEFT_PIECEWISE_OPS(WEFT_FORMULA_CASE)
#undef WEFT_FORMULA_CASE
    return true;
    default: return false;
  }
}

LineId add_slope_beside_tanh(CodeBuilder& builder, LineId value, LineId x) {
  formula_builder = &builder;
  formula_lanes = builder[x].lanes;
  return (is_wide(builder[x].type) ? CodeFormulas<double>::slope_beside_tanh : CodeFormulas<float>::slope_beside_tanh)(
      value, x);
}

LineId add_element(CodeBuilder& builder, Op op, std::span<const LineId> operands) {
  const LineId a = operands[0];
  const LineId b = operands.size() > 1 ? operands[1] : -1;
  const CodeType type = builder[operands.back()].type;
  if (has_formula(op)) {
    formula_builder = &builder;
    formula_lanes = builder[a].lanes;
    return (is_wide(type) ? CodeFormulas<double>::add_formula : CodeFormulas<float>::add_formula)(op, operands);
  }
  switch (op) {
    case Op::copy: return a;
    case Op::negative: return builder.add(Opcode::negative, a);
    case Op::abs: return builder.add(Opcode::abs, a);
    case Op::sqrt: return builder.add(Opcode::sqrt, a);
    case Op::add: return builder.add(Opcode::add, a, b);
    case Op::subtract: return builder.add(Opcode::subtract, a, b);
    case Op::multiply: return builder.add(Opcode::multiply, a, b);
    case Op::divide: return builder.add(Opcode::divide, a, b);
    case Op::copysign: return builder.add(Opcode::copysign, a, b);
    case Op::equal: return builder.add_comparison(Opcode::equal, a, b);
    case Op::not_equal: return builder.add_comparison(Opcode::not_equal, a, b);
    case Op::less: return builder.add_comparison(Opcode::less, a, b);
    case Op::less_equal: return builder.add_comparison(Opcode::less_equal, a, b);
    case Op::where: return builder.add(Opcode::select, a, b, operands[2]);
    default: return builder.add_as(Opcode::call, type, a, b, static_cast<std::int64_t>(op));
  }
}

}  // namespace weft::detail
