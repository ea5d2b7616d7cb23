#pragma once

// Adds nodes to a graph. The exporter writes every instruction, and then drops the nodes that no output needs. So one
// instruction can be written in a better way without undoing those before it.

#include "ir/attributes.hpp"
#include "onnx/format/graph.hpp"
#include "onnx/format/origins.hpp"

namespace weft::detail::onnx {

using NodeAttributes = std::vector<Attribute>;

inline Attribute attribute(std::string name, std::int64_t value) {
  return {std::move(name), Attribute::integer, {value}};
}
inline Attribute attribute(std::string name, Integers values) {
  return {std::move(name), Attribute::integers, std::move(values)};
}
inline Attribute attribute(std::string name, std::string value) {
  return {std::move(name), Attribute::text, {}, {}, {std::move(value)}};
}
inline Attribute real_attribute(std::string name, double value) {
  return {std::move(name), Attribute::real, {}, {static_cast<float>(value)}};
}

/// What all the graphs of one file share.
struct Export {
  const Origins& origins;
  /// Begins the name of each value that the exporter makes, and no name of the user's.
  std::string prefix;
  /// The length of the batch that is being traced, if it is to be left open.
  std::int64_t batch = 0;
  std::int64_t names = 0;
  std::map<std::string, Function> functions{};
  /// For each custom op, the names of the functions for reverse and for forward mode.
  std::map<SharedDefinition, Names> rules{};

  /// In the main graph and in the functions of custom derivatives.
  std::string batch_name() const { return prefix + "batch"; }
};

class Builder {
 public:
  explicit Builder(Export& shared) : shared_(shared) {}

  Export& shared() const { return shared_; }
  Graph& graph() { return graph_; }

  std::string new_name() { return shared_.prefix + std::to_string(shared_.names++); }
  /// Gives the node that many new outputs.
  Names add(Node node, std::size_t outputs);
  std::string add(std::string op_type, Names inputs, NodeAttributes attributes = {});
  std::string constant(const Tensor& value);
  std::string number(Scalar value, DType dtype);
  std::string integers(const Integers& values);
  std::string integers(const Shape& values) { return integers(Integers(values.begin(), values.end())); }
  std::string integer(std::int64_t value) { return integers(Integers{value}); }
  std::string cast(const std::string& x, DType dtype) { return add("Cast", {x}, {attribute("to", code_for(dtype))}); }
  std::string reshape(const std::string& x, const Shape& shape);
  /// The int64 numbers from 0 to below `count`.
  std::string range(std::int64_t count);
  /// A value that cannot be written. It is an error, with this message, only if an output needs it.
  std::string impossible(std::string message);

  void add_input(const std::string& name, const Spec& spec);
  /// Without a name, it gets a new one.
  void add_output(const std::string& value, const Spec& spec, const std::string& name = "");

 private:
  Export& shared_;
  Graph graph_;
};

/// Drops the nodes that no output needs, and throws if an impossible one is left.
void finish(Graph& graph);

}  // namespace weft::detail::onnx
