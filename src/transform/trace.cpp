#include "transform/trace.hpp"

#include "backend/eager.hpp"
#include "core/fail.hpp"
#include "tensor/compound.hpp"
#include "tensor/walk.hpp"
#include "transform/evaluate.hpp"

namespace weft::detail {

namespace {

/// Which of the tensors that are not recorded become captures.
enum class Plain : std::uint8_t { none, views, unfilled };

bool is_capture(const Node& node, Plain plain) {
  if (node.scopes.any_open()) return true;
  if (plain == Plain::none) return false;
  // A constant would forget its cuts.
  return node.value.is_live() || (node.has_data() && !node.cuts.empty()) ||
         (plain == Plain::unfilled && !node.value.is_filled());
}

/// Turns the nodes that `owns` accepts into a Program.
template <class Owns>
Trace extract(const Leaves& inputs, const Leaves& outputs, Owns owns, Plain plain) {
  Subgraph graph(outputs, owns, [](const Node&, std::size_t) { return true; });
  Trace trace;
  Program& program = trace.program;
  std::unordered_map<const Node*, ValueId> outside;
  for (const Tensor& input : inputs) outside[&node_of(input)] = program.add_input(input.spec());

  const auto add_captures = [&](std::span<const Tensor> tensors, std::span<const int> positions) {
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      const Node& node = node_of(tensors[index]);
      if (positions[index] >= 0 || outside.contains(&node)) continue;
      if (!is_capture(node, plain)) continue;
      outside[&node] = program.add_input(node.value.spec);
      trace.captures.push_back(tensors[index]);
    }
  };
  for (int position = 0; position < graph.size(); ++position) {
    add_captures(node_of(graph[position]).inputs, graph.sources(position));
  }
  add_captures(outputs, graph.roots());

  program.code.reserve(program.code.size() + std::size_t{2} * graph.size());  // constants too
  std::unordered_map<std::size_t, ValueId> fills;  // by hash, since each use of a C++ number has made its own
  const auto add_constant = [&](const Array& values) {
    const ValueId id = program.add_constant(owning(values));
    if (program[id].op != Op::fill) return id;
    const ValueId first = fills.try_emplace(hash_of(program[id]), id).first->second;
    if (first == id || program[first] != program[id]) return id;
    program.code.pop_back();
    return first;
  };
  std::vector<ValueId> inside;
  const auto ids_of = [&](std::span<const Tensor> tensors, std::span<const int> positions) {
    std::vector<ValueId> ids;
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      if (positions[index] >= 0) {
        ids.push_back(inside[positions[index]]);
        continue;
      }
      const auto [entry, is_new] = outside.try_emplace(&node_of(tensors[index]));
      if (is_new) entry->second = add_constant(values_of("Tracing a function", tensors[index]));
      ids.push_back(entry->second);
    }
    return ids;
  };
  for (int position = 0; position < graph.size(); ++position) {
    const Node& node = node_of(graph[position]);
    inside.push_back(
        program.add({node.op, node.value.spec, ids_of(node.inputs, graph.sources(position)), node.attributes}));
  }
  program.outputs = ids_of(outputs, graph.roots());
  return trace;
}

/// Placeholders that can be used for as long as this lives.
struct Tracing {
  explicit Tracing(std::span<const Spec> specs) {
    for (const Spec& spec : specs) inputs.push_back(make_placeholder(spec, scope));
  }
  Tracing(const Tracing&) = delete;
  Tracing& operator=(const Tracing&) = delete;
  ~Tracing() { scope->close(); }

  std::shared_ptr<Scope> scope = std::make_shared<Scope>(Scope::Kind::trace);
  Leaves inputs;
};

Trace trace_descendants(const FlatFunction& f, std::span<const Spec> inputs, Plain plain) {
  const Tracing tracing(inputs);
  const auto descends = [&](const Node& node) { return node.op != Op::input && node.scopes.contains(*tracing.scope); };
  return extract(tracing.inputs, f(tracing.inputs), descends, plain);
}

}  // namespace

Trace trace(const FlatFunction& f, std::span<const Spec> inputs) { return trace_descendants(f, inputs, Plain::none); }

Trace trace_with_live_views(const FlatFunction& f, std::span<const Spec> inputs) {
  return trace_descendants(f, inputs, Plain::views);
}

Trace trace_body(const FlatFunction& f, std::span<const Spec> inputs) {
  const Tracing tracing(inputs);
  const auto is_new = [start = next_serial()](const Node& node) { return is_made_since(start, node); };
  return extract(tracing.inputs, f(tracing.inputs), is_new, Plain::unfilled);
}

Trace extract_since(std::uint64_t start, const Leaves& outputs) {
  return extract({}, outputs, [&](const Node& node) { return is_made_since(start, node); }, Plain::views);
}

Trace trace_anywhere(decltype(&trace) tracer, const FlatFunction& f, std::vector<Spec> inputs) {
  try {
    return tracer(f, inputs);
  } catch (const DeviceMismatch& mismatch) {
    if (inputs.empty() || !inputs[0].device.is_cpu()) throw;
    for (Spec& spec : inputs) spec.device = mismatch.device;
  }
  return tracer(f, inputs);
}

void move_to(Program& body, Device device) {
  for (Instruction& instruction : body.code) {
    if (instruction.op != Op::fill) instruction.spec.device = device;
  }
}

Device only_device(std::string_view caller, const Program& program) {
  const Device device = program.device();
  for (const Instruction& instruction : program.code) {
    if (instruction.op == Op::fill || instruction.op == Op::custom || instruction.spec.device == device) continue;
    fail(
        "{}: a traced function runs on one device, but this one has tensors on {} and on {}. Move them with to_device.",
        caller, device, instruction.spec.device);
  }
  return device;
}

std::vector<Spec> input_specs(std::string_view caller, std::span<const Tensor> leaves) {
  const Device device = common_device(caller, leaves);
  std::vector<Spec> specs;
  specs.reserve(leaves.size());
  for (const Tensor& leaf : leaves) specs.push_back({leaf.shape(), leaf.dtype(), device});
  return specs;
}

Tensor source_value(const Program& program, const Instruction& instruction) {
  return wrap(instruction.op == Op::fill
                  ? Array::filled(instruction.spec.shape, instruction.attributes.as<FillValue>().value)
                  : program.constants[instruction.attributes.as<Ordinal>().number]);
}

Tensor replay_one(const Program& program, const Instruction& instruction, const Leaves& operands) {
  const auto& [op, spec, ids, attributes] = instruction;
  if (op == Op::composite)
    return as_composite(attributes.as<Composite>(), operands[0], {operands.begin() + 1, operands.end()});
  // Passes drop the operand that gave it a device.
  if (op == Op::iota && operands.empty()) return apply(op, spec.shape, spec.dtype, Leaves{scalar(0)}, attributes);
  return operands.empty() ? source_value(program, instruction)
                          : apply(op, spec.shape, spec.dtype, operands, attributes);
}

Leaves replay(const Program& program, std::span<const Tensor> inputs) {
  Leaves placed;
  for (ValueId id = 0; id < program.input_count; ++id) placed.push_back(beside(inputs[id], program[id].spec.device));
  return evaluate(program, std::move(placed), std::bind_front(replay_one, std::cref(program)),
                  [](const Instruction& instruction, const Leaves& operands) {
                    return apply_compound(instruction.op, instruction.attributes.as<SharedDefinition>(), operands);
                  });
}

}  // namespace weft::detail
