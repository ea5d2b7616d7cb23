#include "transform/trace.hpp"

#include "core/fail.hpp"
#include "tensor/walk.hpp"

namespace weft::detail {

namespace {

class Extractor {
 public:
  Extractor(const Leaves& inputs, const Leaves& outputs, const Scope& scope) : graph_(outputs, scope) {
    for (const Tensor& input : inputs) ids_[&node_of(input)] = trace_.program.add_input(input.spec());
    for (const Tensor& node : graph_.nodes()) add_captures(node_of(node).inputs);
    add_captures(outputs);

    for (const Tensor& x : graph_.nodes()) {
      const Node& node = node_of(x);
      if (ids_.contains(&node)) continue;
      Instruction instruction{node.op, x.spec(), {}, node.attributes};
      for (const Tensor& input : node.inputs) instruction.operands.push_back(id_of(input));
      ids_[&node] = trace_.program.add(std::move(instruction));
    }
    for (const Tensor& output : outputs) trace_.program.outputs.push_back(id_of(output));
  }

  Trace take() {
    for (const Instruction& instruction : trace_.program.code) {
      if (!instruction.spec.device.is_cpu()) trace_.device = instruction.spec.device;
    }
    for (const Instruction& instruction : trace_.program.code) {
      if (instruction.op != Op::fill && instruction.spec.device != trace_.device) {
        fail(
            "jit: a traced function runs on one device, but this one has tensors on {} and on {}. Move them with "
            "to_device.",
            trace_.device, instruction.spec.device);
      }
    }
    return std::move(trace_);
  }

 private:
  void add_captures(std::span<const Tensor> tensors) {
    for (const Tensor& x : tensors) {
      if (graph_.find(x) >= 0 || ids_.contains(&node_of(x)) || !is_recorded(x)) continue;
      ids_[&node_of(x)] = trace_.program.add_input(x.spec());
      trace_.captures.push_back(x);
    }
  }

  ValueId id_of(const Tensor& x) {
    const auto [entry, is_new] = ids_.try_emplace(&node_of(x));
    if (is_new) entry->second = trace_.program.add_constant(values_of("jit", x));
    return entry->second;
  }

  Subgraph graph_;
  std::unordered_map<const Node*, ValueId> ids_;
  Trace trace_;
};

}  // namespace

Trace trace(const FlatFunction& f, std::span<const Spec> inputs) {
  const auto scope = std::make_shared<Scope>(Scope::Kind::trace);
  const std::unique_ptr<Scope, decltype([](Scope* open) { open->close(); })> closer(scope.get());
  Leaves placeholders;
  for (const Spec& spec : inputs) placeholders.push_back(make_placeholder(spec, scope));
  return Extractor(placeholders, f(placeholders), *scope).take();
}

std::vector<Spec> input_specs(std::string_view caller, std::span<const Tensor> leaves) {
  const Device device = common_device(caller, leaves);
  std::vector<Spec> specs;
  specs.reserve(leaves.size());
  for (const Tensor& leaf : leaves) specs.push_back({leaf.shape(), leaf.dtype(), device});
  return specs;
}

Leaves replay(const Program& program, std::span<const Tensor> inputs) {
  Leaves values;
  Leaves operands;
  for (const auto& [op, spec, operand_ids, attributes] : program.code) {
    operands.clear();
    for (const ValueId id : operand_ids) operands.push_back(values[id]);
    switch (op) {
      case Op::input: values.push_back(beside(inputs[attributes.start], spec.device)); break;
      case Op::constant: values.push_back(wrap(program.constants[attributes.start])); break;
      case Op::fill: values.push_back(wrap(Array::filled(spec.shape, attributes.value))); break;
      default: values.push_back(apply(op, spec.shape, spec.dtype, operands, attributes));
    }
  }
  Leaves outputs;
  for (const ValueId id : program.outputs) outputs.push_back(values[id]);
  return outputs;
}

}  // namespace weft::detail
