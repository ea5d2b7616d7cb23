#include "transform/autodiff/linearity.hpp"

#include "backend/eager.hpp"
#include "ir/compound.hpp"
#include "transform/evaluate.hpp"
#include "transform/leaves.hpp"

namespace weft::detail {

namespace {

/// The analysis treats each value as a sum of terms, and keeps one bit for each kind of term in that sum: constant,
/// linear in the flagged inputs, or anything else. A value that is known to be zero has no bit set.
using Terms = unsigned;
constexpr Terms kFixedTerm = 1;
constexpr Terms kLinearTerm = 2;
constexpr Terms kOtherTerm = 4;
/// Linear in its value, but with no derivative until a custom rule gives it one.
constexpr Terms kDetachedTerm = 8;

Terms replacing(Terms terms, Terms from, Terms to) { return (terms & from) != 0 ? (terms & ~from) | to : terms; }

bool varies(Terms terms) { return terms > kFixedTerm; }

Terms sum_of(std::span<const Terms> operands) {
  Terms all = 0;
  for (const Terms terms : operands) all |= terms;
  return all;
}

Terms product_of(Terms a, Terms b) {
  if (a == 0 || b == 0) return 0;
  if (varies(a) && varies(b)) return kOtherTerm;
  return varies(a) ? a : b;
}

/// For an op that is linear in `terms` as long as `held` does not vary.
Terms holding(Terms held, Terms terms) { return varies(held) ? kOtherTerm : terms; }

Terms terms_of_values(const Array& values) {
  const Array elements = contiguous(transfer(values, Device::cpu()));
  const bool is_zero =
      std::all_of(elements.data(), elements.data() + elements.bytes(), [](std::byte x) { return x == std::byte{}; });
  return is_zero ? 0 : kFixedTerm;
}

Terms terms_of(const Program& program, const Instruction& instruction, const std::vector<Terms>& x) {
  const Terms not_linear = varies(sum_of(x)) ? kOtherTerm : kFixedTerm;
  if (instruction.op == Op::iota) return kFixedTerm;
  if (!is_inexact(instruction.spec.dtype)) return not_linear;
  switch (instruction.op) {
    case Op::fill:
      return instruction.attributes.as<FillValue>().value.as<std::complex<double>>() == 0.0 ? 0 : kFixedTerm;
    case Op::constant: return terms_of_values(program.constants[instruction.attributes.as<Ordinal>().number]);
    case Op::identity:
    case Op::barrier:
    case Op::reshape:
    case Op::transpose:
    case Op::broadcast:
    case Op::slice:
    case Op::copy:
    case Op::cast:
    case Op::real:
    case Op::imag:
    case Op::conj:
    case Op::make_complex:
    case Op::negative:
    case Op::add:
    case Op::subtract:
    case Op::sum:
    case Op::pad:
    case Op::concat: return sum_of(x);
    case Op::multiply:
    case Op::mul_or_zero:
    case Op::times_slope:
    case Op::matmul:
    case Op::conv:
    case Op::conv_input:
    case Op::conv_weight: return product_of(x[0], x[1]);
    case Op::divide:
    case Op::gather:
    case Op::scatter_add:
    case Op::pool_pick:
    case Op::pool_spread: return holding(x[1], x[0]);
    case Op::put: return holding(x[1], x[0] | x[2]);
    case Op::stop_gradient: return replacing(x[0], kLinearTerm, kDetachedTerm);
    case Op::composite:
    case Op::refine: return x[0];
    case Op::where: return holding(x[0], x[1] | x[2]);
    default: return not_linear;
  }
}

std::vector<Terms> terms_of_outputs(const Program& program, std::vector<Terms> inputs);

std::vector<Terms> terms_of_loop(const LoopDefinition& loop, const std::vector<Terms>& operands) {
  std::vector<Terms> inputs(operands.begin(), operands.begin() + loop.body.input_count);
  std::vector<Terms> results;
  for (bool grew = true; grew;) {
    results = terms_of_outputs(loop.body, inputs);
    grew = false;
    for (int carry = 0; carry < loop.carry_count; ++carry) {
      results[carry] |= inputs[carry];
      grew = std::exchange(inputs[carry], results[carry]) != results[carry] || grew;
    }
  }
  if (loop.limit == Limit::length) return results;
  for (Terms& result : results) result = holding(loop.limit == Limit::count ? operands.back() : inputs[0], result);
  return results;
}

std::vector<Terms> terms_of_compound(const Instruction& instruction, const std::vector<Terms>& operands) {
  if (const auto* loop = loop_of(instruction.op, instruction.attributes)) return terms_of_loop(*loop, operands);
  const std::size_t count = instruction.attributes.definition().results.size();
  std::vector<Terms> results;
  for (const Spec& spec : instruction.attributes.definition().results) {
    const Terms given = sum_of(operands);
    if (instruction.op == Op::custom) {
      // Its last operands are its results without their derivatives.
      results.push_back(replacing(std::span(operands).last(count)[results.size()], kDetachedTerm, kLinearTerm));
    } else if (!varies(given)) {
      results.push_back(kFixedTerm);
    } else {
      // What a host op does is unknown, so it is trusted, unless it gives integers.
      results.push_back(is_inexact(spec.dtype) && (given & kOtherTerm) == 0 ? kLinearTerm : kOtherTerm);
    }
  }
  return results;
}

std::vector<Terms> terms_of_outputs(const Program& program, std::vector<Terms> inputs) {
  return evaluate(program, std::move(inputs), std::bind_front(terms_of, std::cref(program)), terms_of_compound);
}

}  // namespace

bool is_linear_in(const Program& program, const Flags& inputs) {
  std::vector<Terms> given;
  for (ValueId id = 0; id < program.input_count; ++id) {
    given.push_back(id < std::ssize(inputs) && inputs[id] && is_inexact(program[id].spec.dtype) ? kLinearTerm
                                                                                                : kFixedTerm);
  }
  const std::vector<Terms> outputs = terms_of_outputs(program, std::move(given));
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    const Spec& spec = program[program.outputs[index]].spec;
    if (is_inexact(spec.dtype) && spec.shape.elements() > 0 && (outputs[index] & ~kLinearTerm) != 0) return false;
  }
  return true;
}

}  // namespace weft::detail
