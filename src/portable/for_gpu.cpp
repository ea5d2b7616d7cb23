// A GPU runs a routine as the loops that are exported in its place, so that its operands stay on the device.

#include <algorithm>

#include "backend/eager.hpp"
#include "backend/gpu/routines.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/simplify.hpp"
#include "portable/routines.hpp"
#include "transform/trace.hpp"

namespace weft::detail::gpu {

namespace {

/// A factorisation takes a few kernels for each row, and each passes over the whole matrix. The CPU's blocked code does
/// far less work, which repays the copies for a large matrix, unless a batch shares those kernels.
bool suits_device(const HostDefinition& host, std::span<const Spec> operands) {
  constexpr std::int64_t kLongestSide = 32, kLongestSideInBatch = 128;
  if (!host.name.starts_with("linalg::")) return true;
  const Shape& shape = operands[0].shape;
  const std::int64_t side = std::max(shape[-2], shape[-1]);
  const Shape& result = host.results[0].shape;
  const std::int64_t batch = splice(result, result.rank() - 2, 2, {}).elements();
  // The loops of `eig` take a whole QR factorisation at each step.
  return host.name != "linalg::eig" && side <= std::clamp(batch, kLongestSide, kLongestSideInBatch);
}

Program moved_to(Program program, Device device) {
  move_to(program, device);
  for (Array& constant : program.constants) constant = transfer(constant, device);
  for (Instruction& instruction : program.code) {
    if (const LoopDefinition* loop = loop_of(instruction.op, instruction.attributes)) {
      instruction.attributes =
          SharedDefinition(loop->with_body(moved_to(loop->body, device), loop->carry_count, loop->scanned_count));
    }
  }
  return program;
}

}  // namespace

std::optional<Program> lower_routine(const HostDefinition& routine, std::span<const Spec> operands) {
  if (!suits_device(routine, operands)) return std::nullopt;
  // Its tables are computed on the CPU, which always has float64.
  HostDefinition on_cpu = routine;
  std::vector inputs(operands.begin(), operands.end());
  for (std::vector<Spec>* specs : {&on_cpu.results, &inputs}) {
    for (Spec& spec : *specs) spec.device = Device::cpu();
  }
  const Program program =
      trace([&](const Leaves& in) { return portable::in_ordinary_ops(on_cpu, in); }, inputs).program;
  return moved_to(simplify(is_native(program) ? program : legalise(program)), routine.results[0].device);
}

}  // namespace weft::detail::gpu
