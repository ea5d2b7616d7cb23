#include "compiler/passes/term.hpp"

namespace weft::detail::formula {

Term Term::apply(Op op, std::initializer_list<Term> operands, std::optional<DType> result) {
  Program* program = nullptr;
  Spec spec;
  for (const Term& operand : operands) {
    if (operand.program_ == nullptr) continue;
    program = operand.program_;
    const Spec& given = (*program)[operand.id_].spec;
    // The last dtype counts, since that of `where` is not its condition's.
    spec = {broadcast_shapes(name_of(op), spec.shape, given.shape), given.dtype,
            given.device.is_cpu() ? spec.device : given.device};
  }
  Instruction instruction{op, {spec.shape, result.value_or(spec.dtype), spec.device}};
  if (spec.dtype == DType::boolean) spec.dtype = instruction.spec.dtype;  // a choice between two numbers
  for (const Term& operand : operands) {
    const auto fill = [&] { return program->add_constant(Array::filled({}, Scalar(operand.number_).to(spec.dtype))); };
    instruction.operands.push_back(operand.program_ != nullptr ? operand.id_ : fill());
  }
  return {*program, program->add(std::move(instruction))};
}

}  // namespace weft::detail::formula
