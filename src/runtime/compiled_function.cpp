#include "runtime/compiled_function.hpp"

#include <bit>

#include "backend/cpu/runtime/cpu_backend.hpp"
#include "compiler/loops/batch.hpp"
#include "compiler/passes/partial.hpp"
#include "core/fail.hpp"
#include "core/sharing.hpp"
#include "ops/building.hpp"
#include "runtime/ahead.hpp"
#include "tensor/node.hpp"
#include "transform/batching/vmap.hpp"
#include "transform/trace.hpp"

namespace weft::detail {

namespace {

/// As many calls as fill the vectors and share the cost of starting each kernel, while their values stay in the cache.
/// Every copy touches a whole batch's arena, of which `arena_bytes` is one call's share, even if it only uses `run`.
std::size_t choose_batch(const Program& program, int weight_count, std::int64_t arena_bytes) {
  constexpr std::int64_t kMostCalls = 64;
  constexpr std::int64_t kMostArenaBytes = 16 << 20;
  std::vector<bool> varies(program.code.size());
  std::int64_t bytes = 1;
  for (ValueId id = weight_count; id < program.size(); ++id) {
    varies[id] =
        id < program.input_count || std::ranges::any_of(program[id].operands, [&](int x) { return varies[x]; });
    if (varies[id]) bytes = std::max(bytes, bytes_of(program[id].spec));
  }
  bool has_spare_axis = true;
  for_each_instruction(program, [&](const Instruction& x) { has_spare_axis &= x.spec.shape.rank() < kMaxRank; });
  if (!has_spare_axis || program.input_count == weight_count) return 1;
  const std::int64_t calls =
      std::min(cpu::kL2Bytes / 2 / bytes, kMostArenaBytes / std::max<std::int64_t>(arena_bytes, 1));
  return std::bit_floor<std::size_t>(std::clamp<std::int64_t>(calls, 1, kMostCalls));
}

Program batched(const Program& program, int weight_count, std::int64_t batch) {
  std::vector<Spec> specs;
  for (ValueId id = 0; id < program.input_count; ++id) {
    specs.push_back(program[id].spec);
    if (id >= weight_count) specs.back().shape = splice(specs.back().shape, 0, 0, {batch});
  }
  const auto all_calls = [&](const Leaves& inputs) {
    std::vector<Batched> mapped;
    for (const Tensor& input : inputs) mapped.push_back({input, std::ssize(mapped) >= weight_count});
    Leaves results;
    for (const Batched& result : replay_batched(program, mapped, batch)) results.push_back(result.expanded(batch));
    return results;
  };
  return trace(all_calls, specs).program;
}

}  // namespace

CompiledFunction::CompiledFunction(const FlatFunction& f, const Signature& first_weights, const Leaves& examples)
    : weights(first_weights), inputs(specs_on_cpu(examples)) {
  const auto weight_count = static_cast<int>(weights.named.leaves.size());
  const Program program = trace_ahead("compile", f, weights.named.leaves, examples);
  for (const ValueId output : program.outputs) outputs.push_back(program[output].spec);
  for (Tensor& leaf : weights.named.leaves) leaf = zeros_like(leaf);

  const Target interpreted = cpu::backend().target(Effort::single_op);
  const Program one_call = evaluate_partially({program}, weight_count, interpreted).rest[0];
  refuse_host_ops("compile", one_call);
  // The interpreter's Plan is far quicker to make, and needs no less memory.
  batch = choose_batch(program, weight_count, compile(one_call, {}, interpreted).arena_bytes);
  std::vector programs{program};
  if (batch > 1) programs.push_back(batched(program, weight_count, static_cast<std::int64_t>(batch)));
  const PartialEvaluation parts = evaluate_partially(programs, weight_count, cpu::backend().target(Effort::replayed));
  preparation.emplace(parts.preparation, Device::cpu(), CompileOptions{.skips_inputs = true}, Effort::replayed);
  sources = parts.preparation.outputs;
  const auto fixed_count = static_cast<int>(parts.preparation.outputs.size());
  carried = find_carried(parts.rest[0], fixed_count);
  plans.emplace_back(with_carried_first(parts.rest[0], fixed_count, carried), static_cast<int>(carried.size()),
                     fixed_count);
  if (batch > 1) plans.emplace_back(parts.rest[1], 0, fixed_count);
  publish(first_weights);
}

void CompiledFunction::publish(const Signature& new_weights) {
  require_alike("publish: the weights must be like those given to compile", weights, new_weights);
  std::vector<Array> values;
  for (const Tensor& leaf : new_weights.named.leaves) values.push_back(host_values("Publishing weights", leaf));
  std::vector<const Array*> addresses;
  for (const Array& value : values) addresses.push_back(&value);

  // Executables of one model, such as those for several lengths, share whatever they have alike.
  const std::vector<Array> made = preparation->run(addresses);
  Version version;
  for (auto next = made.begin(); const ValueId source : sources) {
    const bool is_weight = source < std::ssize(values);
    Array& fixed = version.fixed.emplace_back(is_weight ? values[source] : *next++);
    if (is_weight && !fixed.is_borrowed()) continue;
    if (is_weight) {
      fixed = Array::on_host(fixed.spec.shape, fixed.spec.dtype);
      std::copy_n(values[source].data(), fixed.bytes(), fixed.data());
    }
    fixed.buffer = shared_by_content(fixed.buffer);
  }
  for (const cpu::RealTimePlan& plan : plans) version.packed.push_back(plan.pack(version.fixed));
  versions.publish(std::move(version));
}

}  // namespace weft::detail
