#include "onnx/export/builder.hpp"

#include <unordered_set>

#include "core/fail.hpp"

namespace weft::detail::onnx {

namespace {

ValueInfo info_for(const std::string& name, const Spec& spec) {
  std::vector<weft::onnx::Size> sizes;
  for (const std::int64_t length : spec.shape) sizes.push_back({length});
  return {{name, spec.dtype, sizes}};
}

/// No two values of a file have the same name, so one set serves for all subgraphs.
void keep_needed(Graph& graph, std::unordered_set<std::string>& needed) {
  for (const ValueInfo& output : graph.outputs) needed.insert(output.port.name);
  std::vector<Node> kept;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node) {
    if (std::ranges::none_of(node->outputs, [&](const std::string& name) { return needed.contains(name); })) continue;
    needed.insert(node->inputs.begin(), node->inputs.end());
    for (const Attribute& each : node->attributes) {
      if (each.body != nullptr) keep_needed(*each.body, needed);
    }
    kept.push_back(std::move(*node));
  }
  graph.nodes.assign(std::make_move_iterator(kept.rbegin()), std::make_move_iterator(kept.rend()));
}

}  // namespace

Names Builder::add(Node node, std::size_t outputs) {
  node.outputs.resize(outputs);
  for (std::string& name : node.outputs) name = new_name();
  return graph_.nodes.emplace_back(std::move(node)).outputs;
}

std::string Builder::add(std::string op_type, Names inputs, NodeAttributes attributes) {
  return add({std::move(op_type), std::move(inputs), {}, std::move(attributes)}, 1)[0];
}

std::string Builder::constant(const Tensor& value) {
  return add("Constant", {}, {{.name = "value", .kind = Attribute::tensor, .value = value}});
}

std::string Builder::number(Scalar value, DType dtype) { return constant(scalar(value.to(dtype))); }

std::string Builder::integers(const Integers& values) { return constant(tensor(values)); }

std::string Builder::reshape(const std::string& x, const Shape& shape) {
  return add("Reshape", {x, integers(shape)}, NodeAttributes(shape.elements() == 0 ? 1 : 0, attribute("allowzero", 1)));
}

std::string Builder::range(std::int64_t count) {
  return add("Range", {number(0, DType::i64), number(count, DType::i64), number(1, DType::i64)});
}

std::string Builder::impossible(std::string message) { return add({.name = std::move(message)}, 1)[0]; }

void Builder::add_input(const std::string& name, const Spec& spec) { graph_.inputs.push_back(info_for(name, spec)); }

void Builder::add_output(const std::string& value, const Spec& spec, const std::string& name) {
  graph_.nodes.push_back({"Identity", {value}, {name.empty() ? new_name() : name}});
  graph_.outputs.push_back(info_for(graph_.nodes.back().outputs[0], spec));
}

void finish(Graph& graph) {
  std::unordered_set<std::string> needed;
  keep_needed(graph, needed);
  for_each_node(graph, [](const Node& node) {
    if (node.op_type.empty()) throw Error(node.name);
  });
}

}  // namespace weft::detail::onnx
