#include "weft/transform/jit.hpp"

#include <mutex>

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "tensor/node.hpp"
#include "transform/plan_cache.hpp"
#include "transform/trace.hpp"

namespace weft {

namespace detail {

namespace {

struct Entry {
  std::type_index types;
  std::vector<Structure> structures;
  std::vector<Spec> specs;
  Trace trace{};
  Device device{};
  std::shared_ptr<const void> skeleton{};
  /// Made at the first call on plain values, since calls under other transforms only replay the trace.
  std::mutex compiling{};
  std::optional<Compiled> compiled{};

  bool matches(const FlatCall& call, Device common) const {
    const auto fits = [&](const Spec& spec, const Tensor& leaf) {
      const Spec& given = leaf.spec();
      return spec.shape == given.shape && spec.dtype == given.dtype && spec.device == common;
    };
    return types == call.types && std::ranges::equal(specs, call.leaves, fits) && structures == call.structures;
  }

  std::string difference(const FlatCall& call, const std::vector<Spec>& new_specs) const {
    if (types != call.types) return "the arguments have other C++ types";
    if (structures != call.structures) {
      const auto changed = std::ranges::mismatch(structures, call.structures).in1 - structures.begin();
      return fmt::format("argument {} changed in its structure, or in a value that is not a tensor", changed);
    }
    const auto changed = std::ranges::mismatch(specs, new_specs).in1 - specs.begin();
    return fmt::format("argument {} was {}, and is {}", call.paths()[changed], specs[changed], new_specs[changed]);
  }
};

}  // namespace

const Array* as_input(const Tensor& x, Device device, std::list<Array>& copies) {
  const Array& values = values_of("jit", x);
  if (values.spec.device == device && values.is_contiguous()) return &values;
  return &copies.emplace_back(contiguous(transfer(values, device)));
}

struct JitCache::State {
  std::mutex mutex;
  PlanCache<Entry> cache;

  std::shared_ptr<Entry> find_or_trace(const FlatCall& call) {
    const Device device = common_device("jit", call.leaves);
    const auto matches = [&](const Entry& entry) { return entry.matches(call, device); };
    {
      const std::scoped_lock lock(mutex);
      if (const auto* found = cache.find(matches)) return *found;
    }
    // The lock is not held while the function runs: it may be slow, throw, or call itself.
    auto entry = std::shared_ptr<Entry>(new Entry{call.types, call.structures, input_specs("jit", call.leaves)});
    entry->trace = trace(
        [&](const Leaves& placeholders) {
          FlatResult result = call.trace(placeholders);
          entry->skeleton = std::move(result.skeleton);
          return std::move(result.leaves);
        },
        entry->specs);
    entry->device = only_device("jit", entry->trace.program);

    const std::scoped_lock lock(mutex);
    ++cache.stats.traces;
    if (!entry->trace.captures.empty()) {
      cache.stats.retrace_reason = "the function captured a tensor that an enclosing transform is recording";
      return entry;
    }
    if (const auto* traced_meanwhile = cache.find(matches)) return *traced_meanwhile;
    if (const Entry* last = cache.last_used()) cache.stats.retrace_reason = last->difference(call, entry->specs);
    return cache.insert(entry);
  }

  const Compiled& compiled(Entry& entry) {
    const std::scoped_lock compiling(entry.compiling);
    if (!entry.compiled) {
      Program program = entry.trace.program;
      std::erase_if(program.outputs, [&](ValueId output) { return output < program.input_count; });
      entry.compiled.emplace(program, entry.device, CompileOptions{.flush_denormals = true}, Effort::replayed);
      const std::scoped_lock lock(mutex);
      cache.count(*entry.compiled);
    }
    return *entry.compiled;
  }
};

JitCache::JitCache() : state_(std::make_shared<State>()) {}

FlatResult JitCache::call(const FlatCall& call) const {
  const std::shared_ptr<Entry> entry = state_->find_or_trace(call);
  const Trace& trace = entry->trace;
  if (!trace.captures.empty() || std::ranges::any_of(call.leaves, is_recorded)) {
    Leaves inputs = call.leaves;
    inputs.insert(inputs.end(), trace.captures.begin(), trace.captures.end());
    return {replay(trace.program, inputs), entry->skeleton};
  }

  std::list<Array> copies;
  std::vector<const Array*> inputs;
  inputs.reserve(call.leaves.size());
  for (const Tensor& leaf : call.leaves) inputs.push_back(as_input(leaf, entry->device, copies));
  FlatResult result{{}, entry->skeleton};
  result.leaves.reserve(trace.program.outputs.size());
  std::vector<Array> computed = state_->compiled(*entry).run(inputs);
  auto next = computed.begin();
  for (const ValueId output : trace.program.outputs) {
    // An argument that is returned as it came is not copied, unless the host may change it.
    result.leaves.push_back(output < trace.program.input_count ? wrap(owning(*inputs[output]))
                                                               : wrap(std::move(*next++)));
  }
  return result;
}

void JitCache::clear() const {
  const std::scoped_lock lock(state_->mutex);
  state_->cache.clear();
}

JitStats JitCache::stats() const {
  const std::scoped_lock lock(state_->mutex);
  return state_->cache.stats;
}

}  // namespace detail

}  // namespace weft
