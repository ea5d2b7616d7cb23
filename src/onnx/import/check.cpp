#include "onnx/import/check.hpp"

#include <fmt/format.h>

#include <unordered_set>

#include "io/stored.hpp"
#include "onnx/operators/table.hpp"

namespace weft::detail::onnx {

namespace {

/// Of subgraphs and local functions together.
constexpr int kMostCallDepth = 64;
/// With every local function written out.
constexpr std::int64_t kMostNodes = 10'000'000;

/// What is unsupported, with the places that have it.
class Objections {
 public:
  explicit Objections(const Functions& functions) : functions_(functions) {}

  void add(const std::string& what, const std::string& where) {
    if (!what.empty()) places_[what].push_back(where);
  }

  void add(const Opsets& opsets, const std::string& where) {
    if (opsets.contains("") && opsets.at("") > kNewestOpset)
      add(fmt::format("opset {} is newer than {}", opsets.at(""), kNewestOpset), where);
  }

  void add(const Graph& graph) {
    for (const Initializer& stored : graph.initializers) add(stored.refusal, describe_name(stored.name));
    for (const Node& node : graph.nodes) {
      if (const Operator* known = find_operator(node)) {
        add(known->objection(node), describe(node));
      } else if (functions_.called_by(node) == nullptr) {
        add(fmt::format("the operator {:.100} is not supported", node.op_type), describe(node));
      } else if (std::ranges::any_of(node.attributes, [](const Attribute& x) { return x.body != nullptr; })) {
        add("a local function cannot take a graph", describe(node));
      }
      for (const Attribute& attribute : node.attributes) {
        if (attribute.body != nullptr) add(*attribute.body);
      }
    }
  }

  void throw_if_any() const {
    constexpr std::size_t kMostKinds = 200, kMostPlaces = 3;
    if (places_.empty()) return;
    std::string text;
    std::size_t kinds = 0;
    for (const auto& [what, places] : places_) {
      if (++kinds > kMostKinds) break;
      const std::size_t shown = std::min(places.size(), kMostPlaces);
      text += fmt::format("\n  {}: {}", what, fmt::join(std::span(places).first(shown), ", "));
      if (shown < places.size()) text += fmt::format(" and {} more", places.size() - shown);
    }
    fail("it has what Weft does not support:{}", text);
  }

 private:
  const Functions& functions_;
  std::map<std::string, Names> places_;
};

/// Fills in the last uses, and returns the names that the graph takes from those around it.
Names find_last_uses(Graph& graph) {
  std::unordered_set<std::string> made{""};
  for (const ValueInfo& input : graph.inputs) made.insert(input.port.name);
  for (const Initializer& stored : graph.initializers) made.insert(stored.name);
  Names outer;
  std::unordered_map<std::string, Node*> last_users;
  const auto use = [&](const std::string& name, Node* user) {
    made.contains(name) ? void(last_users[name] = user) : outer.push_back(name);
  };
  for (Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) use(name, &node);
    for (const Attribute& attribute : node.attributes) {
      for (const std::string& name : attribute.body != nullptr ? find_last_uses(*attribute.body) : Names())
        use(name, &node);
    }
    for (const std::string& name : node.outputs) use(*made.insert(name).first, &node);
  }
  for (const ValueInfo& output : graph.outputs) use(output.port.name, nullptr);
  for (const auto& [name, user] : last_users) {
    if (user != nullptr) user->last_uses.push_back(name);
  }
  return outer;
}

void require_closed(Graph& graph) {
  const Names outer = find_last_uses(graph);
  if (!outer.empty()) fail("the value {} is used before any node gives it", describe_name(outer[0]));
}

/// Counts the nodes as a run would meet them, and stops at either limit.
void count_nodes(const Graph& graph, const Functions& functions, int depth, std::int64_t& count) {
  if (depth > kMostCallDepth) fail("its functions call each other deeper than the limit of {}", kMostCallDepth);
  for (const Node& node : graph.nodes) {
    if (++count > kMostNodes)
      fail("with its functions written out, it has more nodes than the limit of {}", kMostNodes);
    if (const Function* function = functions.called_by(node)) count_nodes(function->body, functions, depth + 1, count);
    for (const Attribute& attribute : node.attributes) {
      if (attribute.body != nullptr) count_nodes(*attribute.body, functions, depth + 1, count);
    }
  }
}

}  // namespace

void check_file(File& file, const Functions& functions) {
  Objections objections(functions);
  objections.add(file.opsets, "the model");
  for (const auto* ports : {&file.graph.inputs, &file.graph.outputs}) {
    for (const ValueInfo& info : *ports) {
      const bool lacks_type = !info.has_type && info.refusal.empty() && ports == &file.graph.inputs;
      objections.add(lacks_type ? "it has no type" : info.refusal, describe_name(info.port.name));
    }
  }
  objections.add(file.graph);
  for (const Function& function : file.functions) {
    objections.add(function.opsets, describe_name(function.name));
    objections.add(function.body);
    for (const Attribute& usual : function.defaults) {
      if (usual.body != nullptr) objections.add("a local function cannot take a graph", describe_name(function.name));
    }
  }
  objections.throw_if_any();

  require_closed(file.graph);
  for (Function& function : file.functions) require_closed(function.body);
  std::int64_t count = 0;
  count_nodes(file.graph, functions, 0, count);
}

}  // namespace weft::detail::onnx
