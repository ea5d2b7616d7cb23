#include "runtime/ahead.hpp"

#include "core/fail.hpp"
#include "runtime/recording.hpp"
#include "transform/autodiff/dependence.hpp"
#include "transform/evaluate.hpp"

namespace weft::detail {

namespace {

/// `varies` says which inputs of `program` differ from run to run.
void refuse_fixed_dropout(std::string_view caller, const Program& program, const Flags& varies) {
  const auto single = [&](const Instruction& instruction, const Flags& operands) {
    if (instruction.attributes.has<DropoutMask>() && !operands[0]) {
      fail(
          "{}: dropout is in training mode, with a key that is the same in every run, so each would drop the same "
          "units. Use nn::testmode(state), or take the state or the key as an input.",
          caller);
    }
    return instruction.op != Op::iota && std::ranges::count(operands, true) > 0;
  };
  evaluate(program, varies, single, [&](const Instruction& instruction, const Flags& operands) {
    if (const auto* loop = loop_of(instruction.op, instruction.attributes)) {
      refuse_fixed_dropout(caller, loop->body, LoopDependence(*loop, operands, Dependence::value).inputs);
    }
    return dependent_results(instruction.op, instruction.attributes, operands, Dependence::value);
  });
}

}  // namespace

std::vector<Spec> specs_on_cpu(const Leaves& leaves) {
  std::vector<Spec> specs;
  for (const Tensor& leaf : leaves) specs.push_back({leaf.shape(), leaf.dtype()});
  return specs;
}

Program trace_ahead(const char* caller, const FlatFunction& f, const Leaves& weights, const Leaves& inputs) {
  Recording recording;
  recording.record(caller, f, join(specs_on_cpu(weights), specs_on_cpu(inputs)), &trace);
  auto& [program, captures] = recording.trace;
  if (!captures.empty()) {
    fail("{}: the function captured a {} that is being traced or differentiated. Pass it as a weight.", caller,
         captures[0].spec());
  }
  if (!program.device().is_cpu())
    fail("{}: the function will run on the CPU, but it captured a tensor on {}.", caller, program.device());
  refuse_fixed_dropout(caller, program, join(Flags(weights.size()), Flags(inputs.size(), true)));
  for (const ValueId id : join(id_range(static_cast<ValueId>(weights.size()), program.input_count), program.outputs)) {
    if (is_half(program[id].spec.dtype)) {
      fail("{}: C and C++ have no type for the buffer of a {}. Take and return float32, and convert inside.", caller,
           program[id].spec);
    }
  }
  return std::move(program);
}

void refuse_host_ops(std::string_view caller, const Program& program) {
  for_each_instruction(program, [&](const Instruction& instruction) {
    if (instruction.op != Op::host || routine_of(instruction.op, instruction.attributes) != nullptr) return;
    fail(
        "{}: \"{}\" is a host op, which may allocate or throw, so it cannot be part of a run. Apply it only to "
        "the weights, outside any loop or branch, or write it in other ops, or use jit.",
        caller, instruction.attributes.definition().name);
  });
}

}  // namespace weft::detail
