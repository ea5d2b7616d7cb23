#include "weft/transform/jit.hpp"

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "runtime/trace_cache.hpp"
#include "tensor/node.hpp"
#include "tensor/promotion.hpp"
#include "transform/exact_arguments.hpp"

namespace weft::detail {

namespace {

class JitCall final : public CachedCall {
 public:
  JitCall(std::string_view caller, const FlatCall& call, const Flags& is_widened)
      : caller_(caller), call_(call), is_widened_(is_widened), device_(common_device(caller, call.leaves)) {}

  bool matches(const CallKey& key) const override {
    const auto& known = static_cast<const Key&>(key);
    const auto fits = [&](const Spec& spec, const Tensor& leaf) {
      const Spec& given = leaf.spec();
      return spec.shape == given.shape && spec.dtype == given.dtype && spec.device == device_;
    };
    return known.types == call_.types && std::ranges::equal(known.specs, call_.leaves, fits) &&
           known.structures == call_.structures && known.is_widened == is_widened_;
  }

  std::shared_ptr<const CallKey> key() const override { return std::make_shared<Key>(call_, specs(), is_widened_); }

  std::string difference(const CallKey& key) const override {
    const auto& known = static_cast<const Key&>(key);
    if (known.types != call_.types) return "the arguments have other C++ types";
    if (known.structures != call_.structures) {
      const auto changed = std::ranges::mismatch(known.structures, call_.structures).in1 - known.structures.begin();
      return fmt::format("argument {} changed in its structure, or in a value that is not a tensor", changed);
    }
    if (known.is_widened != is_widened_) return "an argument that is float32 only by default meets float64";
    const std::vector<Spec> now = specs();
    const auto changed = std::ranges::mismatch(known.specs, now).in1 - known.specs.begin();
    return fmt::format("argument {} was {}, and is {}", call_.paths()[changed], known.specs[changed], now[changed]);
  }

  void record(Recording& recording) const override {
    const WideningProbe probe;
    const auto flat = [&](const Leaves& placeholders) {
      for (std::size_t index = 0; index < placeholders.size(); ++index)
        probe.watch(placeholders[index], call_.leaves[index]);
      // The arguments are copied before the Watch starts, since the caller's objects are free to change.
      const std::function<FlatResult()> bound = call_.bind(placeholders);
      const Watch watch(recording.readings);
      FlatResult result = bound();
      recording.skeleton = std::move(result.skeleton);
      return std::move(result.leaves);
    };
    recording.record(caller_, flat, specs());
    recording.widens_arguments = probe.has_seen_widening();
  }

  std::string unlisted() const override {
    std::string bytes;
    for (const Structure& structure : call_.structures) bytes += structure.unlisted();
    return bytes;
  }

 private:
  struct Key final : CallKey {
    Key(const FlatCall& call, std::vector<Spec> given, Flags widened)
        : types(call.types), structures(call.structures), specs(std::move(given)), is_widened(std::move(widened)) {}

    std::type_index types;
    std::vector<Structure> structures;
    std::vector<Spec> specs;
    Flags is_widened;
  };

  std::vector<Spec> specs() const { return input_specs(caller_, call_.leaves); }

  std::string_view caller_;
  const FlatCall& call_;
  const Flags& is_widened_;  // empty unless the leaves are ExactArguments
  Device device_;
};

FlatResult run_entry(TraceCache& traces, const TraceCache::Entry& entry, const FlatCall& call) {
  const Recording& recording = entry.recording;
  const auto& [program, captures] = recording.trace;
  if (recording.is_enclosed() || std::ranges::any_of(call.leaves, is_recorded)) {
    return {replay(program, join(call.leaves, captures)), recording.skeleton};
  }

  std::list<Array> copies;
  std::vector<const Array*> inputs;
  inputs.reserve(program.input_count);
  for (const Tensor& leaf : call.leaves) inputs.push_back(as_input(leaf, recording.device, copies));
  CutSet cuts;
  for (const Leaves* leaves : {&call.leaves, &captures}) {
    for (const Tensor& leaf : *leaves) cuts.add_unrecorded_gradients(node_of(leaf).cuts);
  }
  FlatResult result{{}, recording.skeleton};
  result.leaves.reserve(program.outputs.size());
  std::vector<Array> computed = traces.run(entry, inputs, copies, true);
  auto next = computed.begin();
  for (const ValueId output : program.outputs) {
    // An argument that is returned as it came is not copied, unless the host may change it.
    Array values = output < program.input_count ? owning(*inputs[output]) : std::move(*next++);
    const bool has_derivative = is_inexact(values.spec.dtype);
    result.leaves.push_back(wrap(std::move(values), has_derivative ? cuts : CutSet()));
  }
  return result;
}

}  // namespace

JitCache::JitCache() : JitCache(std::make_shared<TraceCache>("jit")) {}

FlatResult JitCache::call(const FlatCall& call) const {
  // The function becomes part of the one that is being traced, whose Watch must see what it reads.
  if (Watch::is_active()) return call.bind(call.leaves)();

  const auto entry = traces_->find_or_trace(JitCall(traces_->caller(), call, Flags()));
  if (!entry->recording.widens_arguments || std::ranges::none_of(call.leaves, is_rounded_by_default))
    return run_entry(*traces_, *entry, call);

  const ExactArguments exact(call.leaves);
  FlatCall wide = call;
  wide.leaves = exact.leaves;
  wide.bind = [&](const Leaves& placeholders) { return call.bind(exact.narrowed(placeholders)); };
  return run_entry(*traces_, *traces_->find_or_trace(JitCall(traces_->caller(), wide, exact.is_widened)), wide);
}

void JitCache::clear() const { traces_->clear(); }

JitStats JitCache::stats() const { return traces_->stats(); }

}  // namespace weft::detail
