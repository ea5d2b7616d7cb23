#include "onnx/import/frame.hpp"

#include "io/stored.hpp"
#include "onnx/format/origins.hpp"
#include "onnx/operators/table.hpp"
#include "tensor/node.hpp"

namespace weft::detail::onnx {

namespace {

Values with_origin(const Call& call, const Values& results) {
  Leaves inputs, outputs;
  for (std::size_t input = 0; input < call.values().size(); ++input) {
    if (call.has(input)) inputs.push_back(call[input]);
  }
  for (const Value& result : results) outputs.push_back(result.tensor);
  outputs.resize(std::min(outputs.size(), call.node().outputs.size()));
  outputs = Origins::mark(call.node(), inputs, outputs);
  return {outputs.begin(), outputs.end()};
}

}  // namespace

std::string describe(const Node& node) {
  const std::string& name = node.name.empty() && !node.outputs.empty() ? node.outputs[0] : node.name;
  return fmt::format("{:.100}{}{:.100} {}", node.domain, node.domain.empty() ? "" : ".", node.op_type,
                     name.empty() ? "without a name" : describe_name(name));
}

Functions::Functions(const std::vector<Function>& functions) {
  for (const Function& function : functions) by_name_[{function.domain, function.name, function.overload}] = &function;
}

const Function* Functions::called_by(const Node& node) const {
  const auto found = by_name_.find({node.domain, node.op_type, node.overload});
  return found != by_name_.end() ? found->second : nullptr;
}

Frame::Frame(const Run& run, const Opsets& opsets)
    : run_(run), opset_(opsets.contains("") ? opsets.at("") : kNewestOpset) {}

Value Frame::lookup(const std::string& name) const {
  if (name.empty()) return {};
  for (const Frame* frame = this; frame != nullptr; frame = frame->parent_) {
    if (const auto found = frame->values_.find(name); found != frame->values_.end()) return found->second;
  }
  fail("nothing gives the value {}.", describe_name(name));
}

Values Frame::evaluate(const Graph& graph) {
  for (const Initializer& stored : graph.initializers) values_.try_emplace(stored.name, stored.value);
  for (const Node& node : graph.nodes) {
    try {
      Values results = apply(node);
      for (std::size_t index = 0; index < node.outputs.size(); ++index) {
        if (node.outputs[index].empty()) continue;
        if (index >= results.size()) fail("Weft does not give its output {}.", index);
        bind(node.outputs[index], std::move(results[index]));
      }
    } catch (const NeedsValues& error) {
      throw NeedsValues(fmt::format("{}: {}", describe(node), error.what()));
    } catch (const DeviceMismatch&) {
      throw;  // tracing tries again on the other device
    } catch (const Error& error) {
      fail("{}: {}", describe(node), error.what());
    }
    for (const std::string& name : node.last_uses) values_.erase(name);
  }
  Values outputs;
  for (const ValueInfo& output : graph.outputs) outputs.push_back(lookup(output.port.name));
  return outputs;
}

Values Frame::call(const Graph& graph, Values inputs) const {
  if (inputs.size() != graph.inputs.size())
    fail("its graph takes {} values, but gets {}.", graph.inputs.size(), inputs.size());
  Frame inner(run_, {{"", opset_}});
  std::tie(inner.parent_, inner.function_, inner.caller_) = std::tuple{this, function_, caller_};
  for (std::size_t index = 0; index < inputs.size(); ++index)
    inner.bind(graph.inputs[index].port.name, std::move(inputs[index]));
  return inner.evaluate(graph);
}

Values Frame::call(const Function& function, const Node& node, Values inputs) const {
  Frame inner(run_, function.opsets);
  std::tie(inner.function_, inner.caller_) = std::pair{&function, &node};
  inputs.resize(function.body.inputs.size());
  for (std::size_t index = 0; index < inputs.size(); ++index)
    inner.bind(function.body.inputs[index].port.name, std::move(inputs[index]));
  return inner.evaluate(function.body);
}

Node Frame::resolved(const Node& node) const {
  Node own = node;
  own.attributes.clear();
  for (const Attribute& attribute : node.attributes) {
    const Attribute* given = attribute.reference.empty() ? &attribute : caller_->find(attribute.reference);
    for (const Attribute& usual : function_->defaults) {
      if (given == nullptr && usual.name == attribute.reference) given = &usual;
    }
    if (given != nullptr) own.attributes.emplace_back(*given).name = attribute.name;
  }
  return own;
}

Values Frame::apply(const Node& node) const {
  Values inputs;
  for (const std::string& name : node.inputs) inputs.push_back(lookup(name));
  const std::optional<Node> in_function = function_ != nullptr ? std::optional(resolved(node)) : std::nullopt;
  const Node& own = in_function ? *in_function : node;
  const Operator* known = find_operator(own);
  if (known == nullptr) return call(*run_.functions->called_by(own), own, std::move(inputs));
  // The attributes that came from the call were not known when the file was loaded.
  if (const std::string objection = in_function ? known->objection(own) : ""; !objection.empty())
    fail("{}.", objection);
  const Call operands(own, std::move(inputs), *this);
  return known->since > 0 && opset_ >= known->since ? with_origin(operands, (*known)(operands)) : (*known)(operands);
}

}  // namespace weft::detail::onnx
