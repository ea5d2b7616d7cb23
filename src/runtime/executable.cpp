// One copy's side of a compiled function: it checks the host's buffers, and runs a Plan on them.

#include "weft/transform/executable.hpp"

#include <algorithm>
#include <cstring>

#include "compiler/loops/batch.hpp"
#include "core/fail.hpp"
#include "runtime/compiled_function.hpp"
#include "tensor/node.hpp"

namespace weft {

using detail::CompiledFunction;
using detail::Failure;

namespace {

/// An input or an output.
struct Port {
  DType dtype;
  std::size_t elements;  // of one call, as are the bytes
  std::size_t bytes;
  /// Room for a batch of calls, for when the host's buffer cannot be used directly.
  std::shared_ptr<detail::Buffer> stage;
  bool is_carried = false;
  bool is_staged = true;  // in the run in place that is under way
};

std::vector<Port> make_ports(const std::vector<Spec>& specs, std::size_t batch) {
  std::vector<Port> ports;
  for (const Spec& spec : specs) {
    const std::int64_t bytes = detail::bytes_of(spec);
    ports.push_back({spec.dtype, static_cast<std::size_t>(spec.shape.elements()), static_cast<std::size_t>(bytes),
                     detail::cpu::allocate_touched(bytes * static_cast<std::int64_t>(batch))});
  }
  return ports;
}

std::intptr_t address(const void* pointer, std::size_t offset = 0) {
  return reinterpret_cast<std::intptr_t>(pointer) + static_cast<std::intptr_t>(offset);
}

bool overlap(const void* a, std::size_t a_bytes, const void* b, std::size_t b_bytes) {
  return std::max(address(a), address(b)) < std::min(address(a, a_bytes), address(b, b_bytes));
}

}  // namespace

struct Executable::Own {
  explicit Own(CompiledFunction& shared)
      : function(shared),
        reader(shared.versions),
        inputs(make_ports(shared.inputs, shared.batch)),
        outputs(make_ports(shared.outputs, shared.batch)),
        contexts(shared.plans.begin(), shared.plans.end()),
        can_fail(!shared.plans[0].summary().checks.empty()) {
    for (const auto& [input, output] : shared.carried) inputs[input].is_carried = outputs[output].is_carried = true;
  }

  void take_latest_weights() {
    const CompiledFunction::Version* version = reader.take_newer();
    for (std::size_t plan = 0; version != nullptr && plan < contexts.size(); ++plan) {
      contexts[plan].bind_fixed(version->fixed, version->packed[plan]);
    }
  }

  Status failed(std::size_t plan, Failure failure) const {
    const detail::Check& check = function.plans[plan].summary().checks[failure.check];
    Status status(Status::Code::failed_check, check.message, {failure.value, check.limit});
    status.site_ = check.site;
    return status;
  }

  /// Runs `count` calls from number `first` on, in a Context that takes `room` at once.
  Status run(std::size_t plan, std::size_t room, std::size_t first, std::size_t count, const InputBuffer* in,
             const OutputBuffer* out, bool shares_memory) {
    if (plan == 0 && !function.carried.empty()) return run_in_place(first, in, out);
    std::intptr_t* argument = contexts[plan].arguments();
    for (const Port& port : inputs) {
      *argument++ = count == room ? address(in->data, first * port.bytes) : padded(port, *in, first, count, room);
      ++in;
    }
    const bool is_staged = shares_memory || can_fail || count < room;
    for (std::size_t index = 0; index < outputs.size(); ++index) {
      const Port& port = outputs[index];
      *argument++ = is_staged ? address(port.stage->data) : address(out[index].data, first * port.bytes);
    }
    if (const Failure failure = contexts[plan].run(); failure.check >= 0) return failed(plan, failure);
    for (std::size_t index = 0; is_staged && index < outputs.size(); ++index) {
      const Port& port = outputs[index];
      std::copy_n(port.stage->data, count * port.bytes, static_cast<std::byte*>(out[index].data) + first * port.bytes);
    }
    return {};
  }

  /// Runs call number `call` in the Plan that overwrites what is carried. Where that is not one buffer of the host's,
  /// which no other input shares, the Plan works on a copy.
  [[gnu::noinline]] Status run_in_place(std::size_t call, const InputBuffer* in, const OutputBuffer* out) {
    const auto source = [&](std::size_t i) {
      return static_cast<const std::byte*>(in[i].data) + call * inputs[i].bytes;
    };
    const auto target = [&](std::size_t o) { return static_cast<std::byte*>(out[o].data) + call * outputs[o].bytes; };
    std::intptr_t* update = contexts[0].updates();
    for (const auto& [i, o] : function.carried) {
      int sharers = 0;
      for (std::size_t other = 0; other < inputs.size(); ++other)
        sharers += overlap(target(o), outputs[o].bytes, source(other), inputs[other].bytes) ? 1 : 0;
      const bool is_direct = source(i) == target(o) ? sharers == 1 : sharers == 0 && !can_fail;
      std::byte* memory = is_direct ? target(o) : outputs[o].stage->data;
      if (memory != source(i)) std::copy_n(source(i), outputs[o].bytes, memory);
      outputs[o].is_staged = !is_direct;
      *update++ = address(memory);
    }
    std::intptr_t* argument = contexts[0].arguments();
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (!inputs[i].is_carried) *argument++ = address(source(i));
    }
    for (const Port& port : outputs) {
      if (!port.is_carried) *argument++ = address(port.stage->data);
    }
    if (const Failure failure = contexts[0].run(); failure.check >= 0) return failed(0, failure);
    for (std::size_t o = 0; o < outputs.size(); ++o) {
      if (outputs[o].is_staged) std::copy_n(outputs[o].stage->data, outputs[o].bytes, target(o));
    }
    return {};
  }

  /// The last call fills the rest of the batch, since any other values might fail a check or never end a loop.
  static std::intptr_t padded(const Port& port, const InputBuffer& buffer, std::size_t first, std::size_t count,
                              std::size_t room) {
    const auto* calls = static_cast<const std::byte*>(buffer.data) + first * port.bytes;
    for (std::size_t call = 0; call < room; ++call) {
      std::copy_n(calls + std::min(call, count - 1) * port.bytes, port.bytes, port.stage->data + call * port.bytes);
    }
    return address(port.stage->data);
  }

  /// Also finds whether an output is among the inputs.
  Status validate(std::size_t count, std::span<const InputBuffer> in, std::span<const OutputBuffer> out,
                  bool& shares_memory) const {
    if (in.size() != inputs.size())
      return bad("run: the number of inputs is {0}, but {1} buffers were given.", inputs.size(), in.size());
    if (out.size() != outputs.size())
      return bad("run: the number of outputs is {0}, but {1} buffers were given.", outputs.size(), out.size());
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (fits(inputs[i], in[i], count)) continue;
      return misfit("run: input {0} needs {1} elements of {3}, but its buffer has {2} of {4}.", i, inputs[i], in[i],
                    count);
    }
    for (std::size_t o = 0; o < out.size(); ++o) {
      if (!fits(outputs[o], out[o], count)) {
        return misfit("run: output {0} needs {1} elements of {3}, but its buffer has {2} of {4}.", o, outputs[o],
                      out[o], count);
      }
      const std::size_t bytes = count * outputs[o].bytes;
      for (std::size_t other = 0; other < o; ++other) {
        if (overlap(out[o].data, bytes, out[other].data, count * outputs[other].bytes))
          return bad("run: outputs {0} and {1} overlap.", other, o);
      }
      for (std::size_t i = 0; i < in.size(); ++i) {
        if (!overlap(out[o].data, bytes, in[i].data, count * inputs[i].bytes)) continue;
        if (count > 1 && (out[o].data != in[i].data || outputs[o].bytes != inputs[i].bytes))
          return bad("run_each: output {0} overlaps input {1}. They must be the same memory, or apart.", o, i);
        shares_memory = true;
      }
    }
    return {};
  }

  static std::size_t needed(const Port& port, std::size_t count) {
    std::size_t elements = 0;
    return __builtin_mul_overflow(count, port.elements, &elements) ? std::numeric_limits<std::int64_t>::max()
                                                                   : elements;
  }
  static bool fits(const Port& port, const auto& buffer, std::size_t count) {
    return buffer.dtype == port.dtype && buffer.size == needed(port, count) &&
           (buffer.data != nullptr || buffer.size == 0);
  }
  static Status bad(const char* format, std::size_t a, std::size_t b, std::size_t c = 0,
                    std::array<DType, 2> dtypes = {}) {
    const auto number = [](std::size_t value) { return static_cast<std::int64_t>(value); };
    return {Status::Code::bad_buffer, format, {number(a), number(b), number(c)}, dtypes};
  }
  static Status misfit(const char* format, std::size_t index, const Port& port, const auto& buffer, std::size_t count) {
    return bad(format, index, needed(port, count), buffer.data != nullptr ? buffer.size : 0,
               {port.dtype, buffer.dtype});
  }
  static Status absent() {
    return {Status::Code::empty, "This Executable holds no function. Assign one from compile."};
  }

  const CompiledFunction& function;
  detail::Versions<CompiledFunction::Version>::Reader reader;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<detail::cpu::RealTimePlan::Context> contexts;  // per Plan
  bool can_fail;
};

bool detail::are_placeholders(const Leaves& leaves) {
  return !leaves.empty() && std::ranges::none_of(leaves, [](const Tensor& x) { return node_of(x).has_data(); });
}

Executable::Executable() noexcept = default;

Executable::Executable(const detail::FlatFunction& f, const detail::Signature& weights, const detail::Leaves& inputs)
    : function_(std::make_shared<CompiledFunction>(f, weights, inputs)), own_(std::make_unique<Own>(*function_)) {}

Executable::Executable(const Executable& other)
    : function_(other.function_), own_(function_ != nullptr ? std::make_unique<Own>(*function_) : nullptr) {}

Executable::Executable(Executable&& other) noexcept = default;

Executable& Executable::operator=(Executable other) & noexcept {
  function_.swap(other.function_);
  own_.swap(other.own_);
  return *this;
}

Executable::~Executable() = default;

// Flattening lets the compiler drop all that `run_each` alone needs.
[[gnu::flatten]] Status Executable::run(std::span<const InputBuffer> inputs,
                                        std::span<const OutputBuffer> outputs) noexcept {
  if (own_ == nullptr) return Own::absent();
  own_->take_latest_weights();
  bool shares_memory = false;
  if (const Status status = own_->validate(1, inputs, outputs, shares_memory); !status.ok()) return status;
  return own_->run(0, 1, 0, 1, inputs.data(), outputs.data(), shares_memory);
}

Status Executable::run_each(std::size_t count, std::span<const InputBuffer> inputs,
                            std::span<const OutputBuffer> outputs) noexcept {
  if (own_ == nullptr) return Own::absent();
  bool shares_memory = false;
  Status status = own_->validate(count, inputs, outputs, shares_memory);
  own_->take_latest_weights();
  const std::size_t batch = function_->batch;
  for (std::size_t first = 0; first < count && status.ok(); first += batch) {
    status = own_->run(own_->contexts.size() - 1, batch, first, std::min(batch, count - first), inputs.data(),
                       outputs.data(), shares_memory);
  }
  return status;
}

void Executable::publish_signature(const detail::Signature& weights) const {
  if (function_ == nullptr) Own::absent().check();
  function_->publish(weights);
}

JitStats Executable::stats() const {
  if (function_ == nullptr) return {};
  const detail::PlanSummary& plan = function_->plans[0].summary();
  return {1, 1, plan.kernel_count, plan.arena_bytes, {}};
}

std::span<const Spec> Executable::inputs() const noexcept {
  return function_ != nullptr ? function_->inputs : std::span<const Spec>();
}

std::span<const Spec> Executable::outputs() const noexcept {
  return function_ != nullptr ? function_->outputs : std::span<const Spec>();
}

}  // namespace weft
