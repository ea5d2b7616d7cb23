#include "backend/compiled.hpp"

#include "backend/kernel_table.hpp"
#include "core/fail.hpp"

namespace weft::detail {

Compiled::Compiled(const Program& program, Device device, const CompileOptions& options, Effort effort)
    : backend_(&backend_for(device)) {
  const Plan plan = compile(program, options, backend_->target());
  runner_ = backend_->prepare(plan, effort);
  for (const Spec& spec : plan.outputs) {
    outputs_.push_back({{spec.shape, spec.dtype, device}, {contiguous_strides(spec.shape)}, nullptr});
  }
  checks_ = plan.checks;
  if (effort == Effort::replayed) table_ = describe_kernels(plan, backend_->target().concurrent_kernels);
  kernel_count_ = plan.kernels.size();
  arena_bytes_ = plan.arena_bytes;
}

std::vector<Array> Compiled::run(std::span<const Array* const> inputs) const {
  std::vector<Array> outputs = outputs_;
  std::vector<Binding> bindings;
  bindings.reserve(inputs.size() + outputs.size());
  for (const Array* input : inputs) bindings.push_back(binding_of(*input));
  for (Array& output : outputs) {
    output.buffer = backend_->allocate(output.bytes());
    bindings.push_back(binding_of(output));
  }
  run_on(bindings);
  return outputs;
}

void Compiled::run_on(std::span<const Binding> bindings) const {
  Recorder* recorder = table_ != nullptr ? Recorder::current() : nullptr;
  const Failure failure = runner_->run(bindings, recorder != nullptr ? recorder->times_for(table_).data() : nullptr);
  if (failure.check >= 0) {
    const Check& check = checks_[failure.check];
    fail(fmt::runtime(check.message), failure.value, check.limit);
  }
}

}  // namespace weft::detail
