// A composite gets ONNX's operator of the same meaning, so that a runtime can use its own kernel.

#include <bit>
#include <cmath>

#include "onnx/export/program_writer.hpp"
#include "onnx/export/standard_bodies.hpp"
#include "ops/axes.hpp"

namespace weft::detail::onnx {

namespace {

/// False for the result of a product, perhaps scaled or with a bias, which is -inf only by overflow.
bool may_be_masked(const Program& program, ValueId id) {
  const auto is_plain = [&](ValueId other) {
    const Instruction& x = program[other];
    return x.op == Op::fill || (x.op == Op::input && x.spec.shape.rank() == 1);
  };
  while (kind_of(program[id].op) == OpKind::view ||
         ((program[id].op == Op::add || program[id].op == Op::multiply || program[id].op == Op::divide) &&
          is_plain(program[id].operands[1]))) {
    id = program[id].operands[0];
  }
  return program[id].op != Op::matmul;
}

}  // namespace

ProgramWriter::Written ProgramWriter::composite(ValueId id) {
  const Instruction& instruction = program_[id];
  const auto& [op, spec, operands, attributes] = instruction;
  const auto& [function, axes, parameter] = attributes.as<Composite>();
  const std::string_view name = function;
  const std::vector<int> list = axes_in(axes);
  const Written& definition = written_[operands[0]];
  std::string result;
  if (name == kImported) {
    result = imported(instruction);
  } else if (name.ends_with("_order")) {
    result = order(instruction);
  } else if (!is_floating(spec.dtype) || program_[operands[1]].spec.dtype != spec.dtype) {
    return definition;
  } else if (name == "mean" && !list.empty()) {
    const std::string means =
        out_.add("ReduceMean", {value(operands[1]), out_.integers(Integers(list.begin(), list.end()))});
    return {means, reduced_shape(shape_of(operands[1]), axes)};
  } else if (name.ends_with("softmax") && list.size() == 1) {
    result = softmax(operands[1], list[0], name != "softmax");
  } else if (name.starts_with("gelu")) {
    result = out_.add("Gelu", {value(operands[1])}, {attribute("approximate", name == "gelu" ? "none" : "tanh")});
  } else if (name == "silu") {
    result = call_own(out_, name, spec.dtype, {value(operands[1])});
  } else if (name == "hardtanh") {
    result =
        out_.add("Clip", {value(operands[1]), before_broadcast(operands[2]).name, before_broadcast(operands[3]).name});
  } else if (name.ends_with("attention")) {
    result = attention(instruction);
  }
  return result.empty() ? definition : Written{result, spec.shape};
}

/// Where a whole row is masked, ONNX gives NaN, and Weft 0 or its logarithm.
/// ONNX leaves open where a NaN goes. So it becomes an infinity, and the infinities become the largest numbers.
std::string ProgramWriter::order(const Instruction& instruction) {
  const Composite& composite = instruction.attributes.as<Composite>();
  const DType dtype = program_[instruction.operands[1]].spec.dtype;
  std::string x = value(instruction.operands[1]);
  if (is_floating(dtype)) {
    const std::string finite =
        out_.add("Clip", {x, out_.number(-finfo(dtype).max, dtype), out_.number(finfo(dtype).max, dtype)});
    x = out_.add("Where", {out_.add("IsNaN", {x}), out_.number(composite.parameter, dtype), finite});
  }
  const std::int64_t is_falling = std::string_view(composite.name) == "falling_order" ? 1 : 0;
  return out_.add({"TopK", {x, out_.integer(instruction.spec.shape.back())}, {}, {attribute("largest", is_falling)}},
                  2)[1];
}

std::string ProgramWriter::softmax(ValueId x, int axis, bool is_logarithm) {
  std::string y = out_.add(is_logarithm ? "LogSoftmax" : "Softmax", {value(x)}, {attribute("axis", axis)});
  if (!may_be_masked(program_, x)) return y;
  const DType dtype = program_[x].spec.dtype;
  const std::string lowest = out_.number(-INFINITY, dtype);
  const std::string is_masked = out_.add("Equal", {out_.add("ReduceMax", {value(x), out_.integer(axis)}), lowest});
  return out_.add("Where", {is_masked, is_logarithm ? lowest : out_.number(0, dtype), y});
}

std::string ProgramWriter::attention(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const auto& [name, axes, scale] = attributes.as<Composite>();
  const Shape &query = shape_of(operands[1]), &key = shape_of(operands[2]), &values = shape_of(operands[3]);
  // The scale of ONNX's operator is a float32, of which it takes the root.
  const auto is_alike = [&](ValueId id) {
    return program_[id].spec.dtype == instruction.spec.dtype && shape_of(id).rank() == 4;
  };
  if (spec.dtype == DType::f64 || scale <= 0 || !std::ranges::all_of(std::span(operands).first(4), is_alike) ||
      query[0] != key[0] || splice(key, 3, 1, {}) != splice(values, 3, 1, {}) || key[1] > query[1] ||
      key.elements() == 0) {
    return "";
  }
  Names inputs = this->values(std::span(operands).subspan(1, 3));
  if (operands.size() > 4) {
    const DType dtype = program_[operands[4]].spec.dtype;
    if (dtype != DType::boolean && dtype != spec.dtype) return "";
    const Written mask = before_broadcast(operands[4]);
    inputs.push_back(expanded(mask, broadcast_shapes("attention", mask.shape, {query[2], key[2]})));
  }
  return out_.add(
      "Attention", inputs,
      {attribute("is_causal", std::string_view(name) == "attention" ? 0 : 1), real_attribute("scale", scale)});
}

std::string ProgramWriter::imported(const Instruction& instruction) {
  const auto& [name, output, key] = instruction.attributes.as<Composite>();
  const Origin* origin = out_.shared().origins.find(key);
  const auto inputs = std::span(instruction.operands).subspan(1);
  const auto is_as_it_was = [&](ValueId id, const Spec& spec) { return program_[id].spec == spec; };
  if (origin == nullptr || !std::ranges::equal(inputs, origin->inputs, is_as_it_was)) return "";
  Names given = values(inputs);
  Names& outputs = imported_[{key, given}];
  if (outputs.empty()) {
    Node node{origin->node.op_type, origin->node.inputs, {}, origin->node.attributes};
    for (std::string& input : node.inputs) input = input.empty() ? "" : take_front(given, 1)[0];
    outputs = out_.add(node, origin->node.outputs.size());
  }
  return outputs[output];
}

std::string ProgramWriter::norm(ValueId id) {
  const Spec& spec = program_[id].spec;
  std::vector<ValueId> weights;  // the scale, and then the bias
  for (const Op outer : {Op::add, Op::multiply}) {
    if (program_[id].op != outer) continue;
    weights.insert(weights.begin(), program_[id].operands[1]);
    if (outer == Op::add && program_[program_[id].operands[0]].op != Op::multiply) return "";
    id = program_[id].operands[0];
  }
  // ONNX's epsilon is a float32.
  if (program_[id].op != Op::composite || program_[id].spec != spec || spec.dtype == DType::f64) return "";
  const auto& [function, axes, epsilon] = program_[id].attributes.as<Composite>();
  const bool is_centred = std::string_view(function) == "layer_norm";
  const int first = std::countr_zero(axes);
  if ((!is_centred && (std::string_view(function) != "rms_norm" || weights.size() > 1)) || axes == 0 ||
      axes != (all_axes(spec.shape.rank()) & ~all_axes(first))) {
    return "";
  }
  const Shape sizes = splice(spec.shape, 0, first, {});
  Names inputs{value(program_[id].operands[1])};
  for (const ValueId weight : weights) {
    const Shape& shape = shape_of(weight);
    if (shape.elements() != sizes.elements() || broadcast_shapes("norm", shape, sizes).elements() != sizes.elements())
      return "";
    inputs.push_back(in_shape(weight, sizes));
  }
  if (weights.empty()) inputs.push_back(expanded({out_.number(1, spec.dtype)}, sizes));
  return out_.add(is_centred ? "LayerNormalization" : "RMSNormalization", inputs,
                  {attribute("axis", first - spec.shape.rank()), real_attribute("epsilon", epsilon)});
}

}  // namespace weft::detail::onnx
