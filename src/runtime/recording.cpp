#include "runtime/recording.hpp"

#include "backend/compiled.hpp"
#include "backend/cpu/runtime/isa.hpp"
#include "backend/eager.hpp"
#include "ir/compound.hpp"
#include "platform/process.hpp"
#include "tensor/node.hpp"
#include "weft/backend/threads.hpp"

namespace weft::detail {

namespace {

bool same_instruction(const Instruction& a, const Instruction& b) {
  if (a == b) return true;
  if (kind_of(a.op) != OpKind::compound || a.op != b.op || a.spec != b.spec || a.operands != b.operands) return false;
  const Definition& first = a.attributes.definition();
  const Definition& second = b.attributes.definition();
  if (first.name != second.name || first.results != second.results) return false;
  if (a.op != Op::loop) return true;
  const auto kind = [](const LoopDefinition& loop) {
    return std::tie(loop.carry_count, loop.scanned_count, loop.length, loop.limit, loop.reverse);
  };
  const LoopDefinition& one = *loop_of(a.op, a.attributes);
  const LoopDefinition& other = *loop_of(b.op, b.attributes);
  return kind(one) == kind(other) && same_program(one.body, other.body);
}

}  // namespace

void Recording::record(std::string_view caller, const FlatFunction& f, std::span<const Spec> inputs,
                       decltype(&detail::trace) tracer) {
  trace = tracer(f, inputs);
  readings.settle();
  Program& program = trace.program;
  // A large graph leaves many small gaps in the heap, which the compiler's long arrays cannot use.
  if (program.size() > kLargeProgram) release_free_memory();
  for (std::size_t index = 0; index < trace.captures.size(); ++index) {
    if (node_of(trace.captures[index]).value.is_filled())
      program.code[inputs.size() + index].spec.device = program.device();
  }
  device = only_device(caller, program);
  threads = num_threads();
  instruction_set = cpu::instruction_set_id();
}

bool Recording::is_enclosed() const { return std::ranges::any_of(trace.captures, is_recorded); }

bool same_program(const Program& a, const Program& b) {
  return a.input_count == b.input_count && a.outputs == b.outputs &&
         std::ranges::equal(a.code, b.code, same_instruction) &&
         std::ranges::equal(a.constants, b.constants, same_elements);
}

bool holds_code(const Program& program, bool rules_count) {
  return std::ranges::any_of(program.code, [&](const Instruction& instruction) {
    if (const auto* loop = loop_of(instruction.op, instruction.attributes)) return holds_code(loop->body, rules_count);
    return instruction.op == Op::host || (rules_count && instruction.op == Op::custom);
  });
}

const Array* as_input(const Tensor& x, Device device, std::list<Array>& copies) {
  const Array& values = values_of("jit", x);
  if (values.spec.device == device && values.is_contiguous()) return &values;
  return &copies.emplace_back(contiguous(transfer(values, device)));
}

}  // namespace weft::detail
