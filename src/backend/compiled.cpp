#include "backend/compiled.hpp"

#include "core/fail.hpp"
#include "ir/check.hpp"
#include "platform/call_site.hpp"
#include "platform/process.hpp"
#include "weft/backend/threads.hpp"

namespace weft::detail {

namespace {

Plan plan_of(const Program& program, const CompileOptions& options, Device device, Effort effort) {
  Target target = backend_for(device).target(effort);
  if (device.is_cpu()) target.threads = num_threads();
  Plan plan = compile(program, options, target);
  // The compiler leaves many small gaps in the heap, which the back end's code cannot use.
  if (program.size() > kLargeProgram) release_free_memory();
  return plan;
}

}  // namespace

Compiled::Compiled(const Program& program, Device device, const CompileOptions& options, Effort effort)
    : Compiled(plan_of(program, options, device, effort), device, effort) {}

Compiled::Compiled(const Plan& plan, Device device, Effort effort)
    : backend_(&backend_for(device)),
      runner_(backend_->prepare(plan, effort)),
      summary_(plan, backend_->target(effort), effort) {
  for (const Spec& spec : plan.outputs) {
    outputs_.push_back({{spec.shape, spec.dtype, device}, {contiguous_strides(spec.shape)}, nullptr});
  }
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
  const Failure failure = runner_->run(bindings, summary_.times());
  if (failure.check >= 0) {
    const Check& check = summary_.checks[failure.check];
    fail("{}{}",
         fmt::format(fmt::runtime(check.message), failure.value, check.limit,
                     fmt::arg("size", checked_size(failure.value))),
         describe(check.site));
  }
}

}  // namespace weft::detail
