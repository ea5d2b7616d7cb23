#pragma once

// Runs a graph as ordinary ops. Constants and shapes have values even while the inputs are traced, so arithmetic on
// shapes is done at once, and leaves nothing in a Program.

#include <unordered_map>

#include "onnx/import/call.hpp"

namespace weft::detail::onnx {

/// The local functions of a file.
class Functions {
 public:
  explicit Functions(const std::vector<Function>& functions);
  /// Null if the node calls none.
  const Function* called_by(const Node& node) const;

 private:
  std::map<std::array<std::string_view, 3>, const Function*> by_name_;
};

/// What all of one run shares.
struct Run {
  /// It keeps the file alive.
  std::shared_ptr<const Functions> functions;
  /// Whether an argument has no values.
  bool is_traced;
  std::optional<std::int64_t> max_steps;
};

/// The values of one graph or local function, while it runs.
class Frame {
 public:
  Frame(const Run& run, const Opsets& opsets);

  const Run& run() const { return run_; }
  std::int64_t opset() const { return opset_; }

  /// It takes the place of an initializer of that name.
  void bind(const std::string& name, Value value) { values_[name] = std::move(value); }
  /// For a graph whose inputs are bound.
  Values evaluate(const Graph& graph);
  /// Runs a subgraph, which sees the values of this frame.
  Values call(const Graph& graph, Values inputs) const;
  /// Runs a local function, with the attributes of `node`.
  Values call(const Function& function, const Node& node, Values inputs) const;

 private:
  Value lookup(const std::string& name) const;
  Values apply(const Node& node) const;
  /// With the attributes of the call in place of references to them.
  Node resolved(const Node& node) const;

  const Run& run_;
  std::int64_t opset_;
  const Frame* parent_ = nullptr;
  // Inside a local function.
  const Function* function_ = nullptr;
  const Node* caller_ = nullptr;
  std::unordered_map<std::string, Value> values_;
};

/// For messages, such as "Conv 'layer1.0'".
std::string describe(const Node& node);

}  // namespace weft::detail::onnx
