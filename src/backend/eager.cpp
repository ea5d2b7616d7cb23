// A single op is a Program of one instruction. Its Plan is compiled at first use, and cached per thread.

#include "backend/eager.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "backend/compiled.hpp"
#include "backend/cpu/interpreter/direct.hpp"
#include "backend/cpu/runtime/isa.hpp"
#include "core/lifetime.hpp"
#include "ir/shape_rule.hpp"

namespace weft::detail {

namespace {

constexpr std::size_t kMaxCachedOps = 2048;

/// Everything that the Plan of one op depends on.
struct OpKey {
  std::vector<std::int64_t> words;
  Attributes attributes;

  bool operator==(const OpKey&) const = default;
};

void write_key(OpKey& key, Op op, const Spec& result, std::span<const Array* const> operands,
               const Attributes& attributes) {
  std::vector<std::int64_t>& words = key.words;
  const auto add_spec = [&](const Spec& spec) {
    words.push_back(spec.shape.rank() << 8 | static_cast<int>(spec.dtype));
    for (const std::int64_t size : spec.shape) words.push_back(size);
  };
  key.attributes = attributes;
  words.assign(
      {static_cast<int>(op), static_cast<int>(result.device.kind()), result.device.index(), cpu::instruction_set_id()});
  add_spec(result);
  for (const Array* operand : operands) {
    add_spec(operand->spec);
    for (const std::int64_t stride : operand->layout.strides) words.push_back(stride);
  }
}

struct KeyHash {
  std::size_t operator()(const OpKey& key) const {
    std::size_t hash = hash_of(key.attributes);
    for (const std::int64_t word : key.words) hash = hash * 1000003 + static_cast<std::size_t>(word);
    return hash;
  }
};

struct OpCache {
  std::unordered_map<OpKey, Compiled, KeyHash> plans;
  OpKey key;  // kept for its capacity
};

/// Calls `use` with the Plan of one op.
auto with_compiled_op(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes,
                      const auto& use) {
  std::optional<OpCache> passing;  // for a thread whose own is gone
  OpCache* own = thread_own<OpCache>();
  auto& [cache, key] = own != nullptr ? *own : passing.emplace();
  write_key(key, op, result, operands, attributes);
  auto found = cache.find(key);
  if (found == cache.end()) {
    Program program;
    CompileOptions options;
    Instruction instruction{op, result, {}, attributes};
    for (const Array* operand : operands) {
      instruction.operands.push_back(program.add_input(operand->spec));
      options.input_strides.push_back(operand->layout.strides);
    }
    program.outputs = {program.add(std::move(instruction))};
    if (cache.size() >= kMaxCachedOps) cache.clear();
    found = cache.try_emplace(key, program, result.device, options, Effort::single_op).first;
  }
  return use(found->second);
}

Array run_kernel(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes) {
  return with_compiled_op(op, result, operands, attributes,
                          [&](const Compiled& plan) { return std::move(plan.run(operands)[0]); });
}

Array with_shape(Array array, const Shape& shape) {
  array.spec.shape = shape;
  array.layout.strides = zero_strides(shape.rank());
  return array;
}

Array run_on_each(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes,
                  const auto& change) {
  std::vector<Array> changed;
  std::vector<const Array*> pointers;
  changed.reserve(operands.size());
  for (const Array* operand : operands) pointers.push_back(&changed.emplace_back(change(*operand)));
  return run_kernel(op, result, pointers, attributes);
}

/// Filled operands give a filled result, so only one element is computed.
Array compute_filled(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes) {
  const Spec one{reduced_shape(result.shape, all_axes(kMaxRank)), result.dtype};
  const AxisMask reduced = attributes.has<ReducedAxes>() ? attributes.as<ReducedAxes>().axes : 0;
  const auto cut_down = [&](const Array& operand) {
    return with_shape(operand, reduced_shape(operand.spec.shape, ~reduced));
  };
  return with_shape(run_on_each(op, one, operands, attributes, cut_down), result.shape);
}

Array compute_by_plan(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes) {
  const OpKind kind = kind_of(op);
  if (op == Op::iota) return run_kernel(op, result, {}, attributes);
  if (kind == OpKind::view) {
    const Array& x = *operands[0];
    if (x.is_filled()) return with_shape(x, result.shape);
    const std::optional<Layout> layout = view_layout(op, attributes, x.spec.shape, x.layout, result.shape);
    if (layout) return {result, *layout, x.buffer};
    return {result, {contiguous_strides(result.shape)}, copy_of(x).buffer};
  }
  if (!result.device.is_cpu()) {
    return run_on_each(op, result, operands, attributes, [&](const Array& x) { return transfer(x, result.device); });
  }
  const bool has_one_value = kind != OpKind::other && kind != OpKind::window && result.shape.elements() > 1;
  if (has_one_value && std::ranges::all_of(operands, &Array::is_filled)) {
    return compute_filled(op, result, operands, attributes);
  }
  return run_kernel(op, result, operands, attributes);
}

std::vector<Array> call_host(const HostDefinition& host, std::span<const Array* const> operands) {
  std::vector<Array> inputs;
  const Device device = host.takes_device_memory ? host.results[0].device : Device::cpu();
  for (const Array* operand : operands) inputs.push_back(contiguous(transfer(*operand, device)));
  std::vector<Array> results;
  for (const Spec& spec : host.results) {
    results.push_back({{spec.shape, spec.dtype, device},
                       {contiguous_strides(spec.shape)},
                       backend_for(device).allocate(bytes_of(spec))});
  }
  host.function(inputs, results);
  for (Array& result : results) result = transfer(result, host.results[0].device);
  return results;
}

std::vector<Array> run_loop(std::span<const Array* const> operands, const Attributes& attributes) {
  const std::vector<Spec>& results = attributes.definition().results;
  Program program;
  Instruction instruction{Op::loop, {.device = results[0].device}, {}, attributes};
  for (const Array* operand : operands) instruction.operands.push_back(program.add_constant(*operand));
  const ValueId loop = program.add(std::move(instruction));
  for (std::int64_t index = 0; index < std::ssize(results); ++index) {
    program.outputs.push_back(program.add_result(loop, index));
  }
  return Compiled(program, results[0].device, {}, Effort::replayed).run({});
}

bool overlaps(const Buffer& a, const Buffer& b) {
  return std::less()(a.data, b.data + b.bytes) && std::less()(b.data, a.data + a.bytes);
}

}  // namespace

void compute(Op op, std::span<const Array* const> operands, const Attributes& attributes, Array& result) {
  if (op == Op::refine && operands[1]->spec == result.spec) {
    result = *operands[1];
    return;
  }
  const bool may_be_direct = kind_of(op) == OpKind::elementwise && result.spec.device.is_cpu();
  if (may_be_direct && cpu::compute_directly(op, operands, result)) return;
  result = compute_by_plan(op, result.spec, operands, attributes);
}

std::vector<Array> compute_compound(Op op, std::span<const Array* const> operands, const Attributes& attributes) {
  if (op == Op::loop) return run_loop(operands, attributes);
  if (op == Op::host) return call_host(attributes.definition<HostDefinition>(), operands);
  std::vector<Array> results;
  for (const Array* operand : operands.last(attributes.definition().results.size())) results.push_back(*operand);
  return results;
}

Array copy_of(const Array& array) { return run_kernel(Op::copy, array.spec, std::array{&array}, {}); }

Array contiguous(const Array& array) { return array.is_contiguous() ? array : copy_of(array); }

Array owning(const Array& array) {
  if (!array.is_borrowed()) return array;
  Array distinct = array;
  Shape& shape = distinct.spec.shape;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (array.layout.strides[axis] == 0) shape[axis] = std::min<std::int64_t>(shape[axis], 1);
  }
  const Array copy = copy_of(distinct);
  return {array.spec, broadcast_layout(shape, copy.layout, array.spec.shape), copy.buffer};
}

bool same_elements(const Array& a, const Array& b) {
  if (a.spec != b.spec) return false;
  if (a.bytes() == 0 || is_same_memory(a, b)) return true;
  const Array first = contiguous(transfer(a, Device::cpu()));
  const Array second = contiguous(transfer(b, Device::cpu()));
  return std::memcmp(first.data(), second.data(), first.bytes()) == 0;
}

void copy_to_host(const Array& array, void* destination, DType dtype) {
  Buffer target;
  target.data = static_cast<std::byte*>(destination);
  target.bytes = array.spec.shape.elements() * size_of(dtype);
  const bool converts = dtype != array.spec.dtype;
  if (!array.spec.device.is_cpu()) {
    if (converts) return copy_to_host(transfer(array, Device::cpu()), destination, dtype);
    backend_for(array.spec.device).download(binding_of(contiguous(array)), target.data, target.bytes);
  } else if (!converts && array.is_contiguous()) {
    std::memmove(destination, array.data(), target.bytes);
  } else {
    const Array source = overlaps(*array.buffer, target) ? copy_of(array) : array;
    with_compiled_op(converts ? Op::cast : Op::copy, {array.spec.shape, dtype}, std::array{&source}, {},
                     [&](const Compiled& plan) { plan.run_on(std::array{binding_of(source), Binding{&target, 0}}); });
  }
}

Array transfer(const Array& array, Device device) {
  if (array.spec.device == device) return array;
  const Spec spec{array.spec.shape, array.spec.dtype, device};
  const bool is_filled = array.is_filled();
  Array source = is_filled ? with_shape(array, {}) : contiguous(array);
  if (!source.spec.device.is_cpu()) {
    Array host = Array::on_host(spec.shape, spec.dtype);
    backend_for(source.spec.device).download(binding_of(source), host.data(), host.bytes());
    source = std::move(host);
  }
  if (device.is_cpu()) return source;

  Backend& backend = backend_for(device);
  const Strides strides = is_filled ? zero_strides(spec.shape.rank()) : contiguous_strides(spec.shape);
  Array result{spec, {strides}, backend.allocate(source.bytes())};
  backend.upload(source.data(), binding_of(result), source.bytes());
  // The host's memory may be page-locked, and then a driver reads it after the call has returned.
  if (source.is_borrowed()) backend.synchronize();
  return result;
}

void forget_compiled_ops() {
  if (OpCache* own = thread_own<OpCache>()) own->plans.clear();
}

}  // namespace weft::detail
