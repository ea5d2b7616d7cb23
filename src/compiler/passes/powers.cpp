#include "compiler/passes/powers.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/passes/term.hpp"
#include "ir/rewrite.hpp"

namespace weft::detail {

namespace {

using formula::Term;

/// The rounding errors of more products would add up to several units in the last place.
constexpr double kLargestExponent = 16;

std::optional<double> small_exponent(const Program& program, const Instruction& instruction) {
  if (instruction.op != Op::pow || !is_floating(instruction.spec.dtype)) return std::nullopt;
  const Instruction& exponent = program[instruction.operands[1]];
  if (exponent.op != Op::fill) return std::nullopt;
  const auto value = exponent.attributes.as<FillValue>().value.as<double>();
  return std::abs(value) <= kLargestExponent && 2 * value == std::round(2 * value) ? std::optional(value)
                                                                                   : std::nullopt;
}

Term whole_power(Term x, int count) {
  if (count == 1) return x;
  const Term half = whole_power(x, count / 2);
  return count % 2 == 0 ? half * half : half * half * x;
}

Term power(Term x, double exponent) {
  const auto whole = static_cast<int>(std::abs(exponent));
  if (whole == std::abs(exponent)) return whole_power(exponent < 0 ? 1.0 / x : x, whole);
  // Unlike a root, a power takes no sign from -0, and is positive at minus infinity.
  const Term base = where(x == -INFINITY, INFINITY, x + 0.0);
  const Term root = exponent < 0 ? 1.0 / sqrt(base) : sqrt(base);
  if (whole == 0) return root;
  return root * whole_power(exponent < 0 ? 1.0 / base : base, whole);
}

}  // namespace

std::optional<Program> expand_powers(const Program& program, const Target& /*target*/) {
  const auto applies = [&](const Instruction& instruction) { return small_exponent(program, instruction).has_value(); };
  if (std::ranges::none_of(program.code, applies)) return std::nullopt;
  return rewritten(program, [](ValueId, Instruction instruction, Program& result) {
    const std::optional<double> exponent = small_exponent(result, instruction);
    if (!exponent) return result.add(std::move(instruction));
    if (exponent == 0)
      return result.add({Op::fill, instruction.spec, {}, FillValue{Scalar(1).to(instruction.spec.dtype)}});
    return result.add({Op::broadcast, instruction.spec, {power({result, instruction.operands[0]}, *exponent).id()}});
  });
}

}  // namespace weft::detail
