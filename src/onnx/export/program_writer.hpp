#pragma once

// Writes a Program as nodes. A reshape writes nothing: a value is reshaped only when a node needs another shape. So the
// axes that Weft adds around a convolution or a product do not come between the nodes that a runtime would fuse.

#include "ir/compound.hpp"
#include "onnx/export/builder.hpp"

namespace weft::detail::onnx {

class ProgramWriter {
 public:
  /// The Program is a portable one. With `holds_rules`, each custom derivative is written too.
  ProgramWriter(Builder& builder, const Program& program, bool holds_rules)
      : out_(builder), program_(program), holds_rules_(holds_rules), written_(program.code.size()) {}

  /// From the names of the inputs to those of the outputs.
  Names run(const Names& inputs);

 private:
  /// A value of the graph, which has the elements of an instruction's result in this shape.
  struct Written {
    std::string name{};
    Shape shape{};
  };

  const Shape& shape_of(ValueId id) const { return program_[id].spec.shape; }
  std::string in_shape(ValueId id, const Shape& shape);
  std::string value(ValueId id) { return in_shape(id, shape_of(id)); }
  Names values(std::span<const ValueId> ids);
  /// For an operator that broadcasts: the value before it was broadcast.
  Written before_broadcast(ValueId id);
  std::string expanded(const Written& x, const Shape& shape);
  std::string zeros(const Spec& spec) { return expanded({out_.number(0, spec.dtype)}, spec.shape); }

  // ops.cpp
  Written write(ValueId id);
  std::string constant(const Instruction& instruction);
  std::string elementwise(const Instruction& instruction);
  std::string reduction(const Instruction& instruction);
  Written product(const Instruction& instruction);
  std::string gather(const Instruction& instruction);
  std::string slice(const std::string& x, const Shape& shape, const SliceRange& range, std::int64_t count);
  std::string pad(const Instruction& instruction);

  // windows.cpp
  Written window(const Instruction& instruction);
  Written pool(const Instruction& instruction);
  Written weight_gradient(const Instruction& instruction);

  // composites.cpp. These give an empty name where ONNX's operator does not fit.
  Written composite(ValueId id);
  std::string order(const Instruction& instruction);
  std::string softmax(ValueId x, int axis, bool is_logarithm);
  std::string attention(const Instruction& instruction);
  std::string imported(const Instruction& instruction);
  /// For a norm, or one that is scaled, or also shifted.
  std::string norm(ValueId id);

  // compounds.cpp
  Names compound(const Instruction& instruction);
  Names loop(const Instruction& instruction);
  std::string stack_of(const LoopDefinition& loop, const std::string& steps, const std::string& count,
                       const Shape& shape);
  Names custom(const Instruction& instruction);
  /// Adds a local function, unless that mode cannot be written.
  void add_rule(const Instruction& instruction, const std::string& name, bool is_backward);

  Builder& out_;
  const Program& program_;
  bool holds_rules_;
  std::vector<Written> written_;
  std::map<ValueId, Names> results_;
  std::map<std::pair<std::string, Integers>, std::string> reshaped_;
  /// By the keys of their Origins.
  std::map<std::pair<double, Names>, Names> imported_;
};

}  // namespace weft::detail::onnx
