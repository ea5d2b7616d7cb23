// The primitives that have a node, or a few, of their own.

#include <cmath>

#include "core/fail.hpp"
#include "onnx/export/program_writer.hpp"
#include "onnx/export/standard_bodies.hpp"
#include "ops/axes.hpp"
#include "transform/trace.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

namespace {

/// Empty unless ONNX has the element-wise op as it is.
std::string_view standard_name(Op op) {
  static const std::map<Op, std::string_view> kNames{
      {Op::abs, "Abs"},
      {Op::add, "Add"},
      {Op::bitwise_and, "BitwiseAnd"},
      {Op::bitwise_or, "BitwiseOr"},
      {Op::bitwise_xor, "BitwiseXor"},
      {Op::ceil, "Ceil"},
      {Op::copy, "Identity"},
      {Op::cos, "Cos"},
      {Op::cosh, "Cosh"},
      {Op::divide, "Div"},
      {Op::equal, "Equal"},
      {Op::erf, "Erf"},
      {Op::exp, "Exp"},
      {Op::floor, "Floor"},
      {Op::less, "Less"},
      {Op::less_equal, "LessOrEqual"},
      {Op::log, "Log"},
      {Op::logical_and, "And"},
      {Op::logical_not, "Not"},
      {Op::logical_or, "Or"},
      {Op::maximum, "Max"},
      {Op::minimum, "Min"},
      {Op::multiply, "Mul"},
      {Op::negative, "Neg"},
      {Op::pow, "Pow"},
      {Op::relu, "Relu"},
      {Op::round, "Round"},
      {Op::sigmoid, "Sigmoid"},
      {Op::sin, "Sin"},
      {Op::sinh, "Sinh"},
      {Op::sqrt, "Sqrt"},
      {Op::subtract, "Sub"},
      {Op::tanh, "Tanh"},
      {Op::where, "Where"},
  };
  return kNames.contains(op) ? kNames.at(op) : "";
}

/// ONNX leaves open what becomes of a float that no integer of `dtype` can hold.
std::string saturated(Builder& out, const std::string& x, DType dtype) {
  const IntegerInfo limits = iinfo(dtype);
  const auto most = static_cast<double>(limits.max);
  const std::string wide = out.cast(x, DType::f64);
  const std::string number = out.add("Where", {out.add("IsNaN", {wide}), out.number(0, DType::f64), wide});
  return out.cast(out.add("Clip", {number, out.number(limits.min, DType::f64),
                                   out.number(limits.bits < 64 ? most : std::nextafter(most, 0), DType::f64)}),
                  dtype);
}

}  // namespace

Names ProgramWriter::run(const Names& inputs) {
  for (ValueId id = 0; id < program_.size(); ++id) {
    const Instruction& instruction = program_[id];
    if (id < program_.input_count) {
      written_[id] = {inputs[id], shape_of(id)};
    } else if (kind_of(instruction.op) == OpKind::compound) {
      results_[id] = compound(instruction);
    } else {
      written_[id] = write(id);
    }
  }
  return values(program_.outputs);
}

std::string ProgramWriter::in_shape(ValueId id, const Shape& shape) {
  const Written& x = written_[id];
  if (x.shape == shape) return x.name;
  std::string& known = reshaped_[{x.name, {shape.begin(), shape.end()}}];
  return known.empty() ? known = out_.reshape(x.name, shape) : known;
}

Names ProgramWriter::values(std::span<const ValueId> ids) {
  Names names;
  for (const ValueId id : ids) names.push_back(value(id));
  return names;
}

ProgramWriter::Written ProgramWriter::before_broadcast(ValueId id) {
  while (program_[id].op == Op::broadcast) id = program_[id].operands[0];
  const Instruction& instruction = program_[id];
  if (instruction.op == Op::fill) return {out_.constant(scalar(instruction.attributes.as<FillValue>().value))};
  // Leading axes of size 1 need not be added.
  const Shape& shape = shape_of(id);
  const int added = shape.rank() - written_[id].shape.rank();
  if (added > 0 && splice(shape, 0, added, {}) == written_[id].shape) return written_[id];
  return {value(id), shape};
}

std::string ProgramWriter::expanded(const Written& x, const Shape& shape) {
  return x.shape == shape ? x.name : out_.add("Expand", {x.name, out_.integers(shape)});
}

ProgramWriter::Written ProgramWriter::write(ValueId id) {
  const Instruction& instruction = program_[id];
  const auto& [op, spec, operands, attributes] = instruction;
  const auto whole = [&](std::string name) { return Written{std::move(name), instruction.spec.shape}; };
  const auto axis = [&] { return attribute("axis", instruction.attributes.axis()); };
  if (std::string normalised = norm(id); !normalised.empty()) return whole(normalised);
  switch (op) {
    case Op::constant: return whole(constant(instruction));
    case Op::fill:
    case Op::broadcast: return whole(expanded(before_broadcast(id), spec.shape));
    case Op::iota: return {out_.cast(out_.range(spec.shape.elements()), spec.dtype), {spec.shape.elements()}};
    case Op::identity:
    case Op::barrier:
    case Op::transfer:
    case Op::reshape: return written_[operands[0]];
    case Op::stop_gradient:
      return {call_own(out_, name_of(op), spec.dtype, {written_[operands[0]].name}), written_[operands[0]].shape};
    case Op::transpose: {
      const auto& order = attributes.as<AxisOrder>().order;
      return whole(out_.add("Transpose", values(operands),
                            {attribute("perm", Integers(order.begin(), order.begin() + spec.shape.rank()))}));
    }
    case Op::slice:
      return whole(
          slice(value(operands[0]), shape_of(operands[0]), attributes.as<SliceRange>(), spec.shape[attributes.axis()]));
    case Op::pad: return whole(pad(instruction));
    case Op::concat: return whole(out_.add("Concat", values(operands), {axis()}));
    case Op::composite: return composite(id);
    case Op::matmul: return product(instruction);
    case Op::gather: return whole(gather(instruction));
    case Op::scatter_add:
    case Op::put:
      return whole(
          out_.add("ScatterElements",
                   {operands.size() > 2 ? value(operands[2]) : zeros(spec), value(operands[1]), value(operands[0])},
                   {axis(), attribute("reduction", op == Op::put ? "none" : "add")}));
    case Op::result: return whole(results_.at(operands[0])[attributes.as<Ordinal>().number]);
    default:
      if (kind_of(op) == OpKind::window) return window(instruction);
      return whole(kind_of(op) == OpKind::reduction ? reduction(instruction) : elementwise(instruction));
  }
}

std::string ProgramWriter::constant(const Instruction& instruction) {
  const Tensor given = source_value(program_, instruction).to(Device::cpu());
  if (out_.shared().batch == 0 || given.size() == 0) return out_.constant(given);
  // What is as long as the batch must not be stored: a range, or repeats along an axis.
  if (given.size() == out_.shared().batch && all(flattened(given) == arange(given.size())).item<bool>())
    return out_.reshape(out_.cast(out_.range(given.size()), given.dtype()), given.shape());
  Tensor distinct = given;
  for (int axis = 0; axis < given.rank(); ++axis) {
    const Tensor first = weft::slice(distinct, axis, 0, 1);
    const Tensor same_sign = is_floating(given.dtype()) ? copysign(1, distinct) == copysign(1, first) : scalar(true);
    if (all(distinct == first && same_sign).item<bool>()) distinct = first;
  }
  return expanded({out_.constant(distinct), distinct.shape()}, given.shape());
}

std::string ProgramWriter::elementwise(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  Names inputs;
  Shape shape;
  for (const ValueId operand : operands) {
    const Written x =
        op == Op::refine && inputs.size() == 1 ? Written{value(operand), shape_of(operand)} : before_broadcast(operand);
    inputs.push_back(x.name);
    shape = broadcast_shapes(name_of(op), shape, x.shape);
  }
  // ONNX has only logic on bools, so the rest is done on integers.
  const DType dtype = program_[operands.back()].spec.dtype;
  const bool is_logic = op == Op::logical_and || op == Op::logical_or || op == Op::logical_not || op == Op::cast;
  const bool is_widened = dtype == DType::boolean && !is_logic;
  for (std::size_t index = op == Op::where ? 1 : 0; is_widened && index < inputs.size(); ++index)
    inputs[index] = out_.cast(inputs[index], DType::i32);

  std::string result;
  if (op == Op::cast) {
    result = is_floating(dtype) && is_integer(spec.dtype) ? saturated(out_, inputs[0], spec.dtype)
                                                          : out_.cast(inputs[0], spec.dtype);
  } else if (op == Op::not_equal) {
    result = out_.add("Not", {out_.add("Equal", inputs)});
  } else if (op == Op::negative && is_unsigned_integer(dtype)) {
    result = out_.add("Sub", {out_.number(0, dtype), inputs[0]});
  } else if (attributes.has<FlatAtZero>()) {
    result = call_own(out_, fmt::format("flat_{}", name_of(op)), dtype, inputs);
  } else if (has_standard_body(name_of(op))) {
    result = call_own(out_, name_of(op), dtype, inputs);
  } else if (!standard_name(op).empty()) {
    result = out_.add(std::string(standard_name(op)), inputs);
  } else {
    result = out_.impossible(fmt::format("ONNX has no operator for {}", name_of(op)));
  }
  return expanded({is_widened ? out_.cast(result, spec.dtype) : result, shape}, spec.shape);
}

std::string ProgramWriter::reduction(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const std::vector<int> axes = axes_in(attributes.as<ReducedAxes>().axes);
  if (axes.empty()) return value(operands[0]);
  const bool is_widened = spec.dtype == DType::boolean;
  const std::string x = is_widened ? out_.cast(value(operands[0]), DType::i32) : value(operands[0]);
  const std::string y = out_.add(op == Op::sum   ? "ReduceSum"
                                 : op == Op::max ? "ReduceMax"
                                                 : "ReduceMin",
                                 {x, out_.integers(Integers(axes.begin(), axes.end()))});
  return is_widened ? out_.add("Greater", {y, out_.number(0, DType::i32)}) : y;
}

ProgramWriter::Written ProgramWriter::product(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const auto multiply = [&](const std::string& a, const std::string& b) {
    const Guard guard = instruction.attributes.as<Guard>();
    if (guard == Guard::none) return out_.add("MatMul", {a, b});
    return call_own(out_, "guarded_matmul", instruction.spec.dtype, {a, b},
                    guard == Guard::both    ? "both"
                    : guard == Guard::first ? "first"
                                            : "second");
  };
  // The rows of a tall product stay on the axes that they came with.
  if (const Written& a = written_[operands[0]];
      spec.shape.rank() == 2 && a.shape.rank() > 2 && a.shape.back() == shape_of(operands[0])[1] && a.shape.back() > 0)
    return {multiply(a.name, value(operands[1])), with_size(a.shape, a.shape.rank() - 1, spec.shape[1])};
  Written a = before_broadcast(operands[0]);
  Written b = before_broadcast(operands[1]);
  const auto matrix_of = [](const Shape& shape) { return splice(shape, 0, std::max(shape.rank() - 2, 0), {}); };
  const bool keeps_a = matrix_of(a.shape) == matrix_of(shape_of(operands[0])) && b.shape == shape_of(operands[1]);
  const bool keeps_b = matrix_of(b.shape) == matrix_of(shape_of(operands[1]));
  return {multiply(keeps_a ? a.name : value(operands[0]), keeps_b ? b.name : value(operands[1])), spec.shape};
}

std::string ProgramWriter::gather(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const int axis = attributes.axis();
  ValueId indices = operands[1];
  while (program_[indices].op == Op::broadcast) indices = program_[indices].operands[0];
  // Indices that vary only along the axis pick whole slices.
  const Shape& shape = shape_of(indices);
  if (shape == reduced_shape(spec.shape, ~axis_bit(axis)) &&
      with_size(shape_of(operands[0]), axis, spec.shape[axis]) == spec.shape)
    return out_.add("Gather", {value(operands[0]), in_shape(indices, {shape[axis]})}, {attribute("axis", axis)});
  return out_.add("GatherElements", values(operands), {attribute("axis", axis)});
}

std::string ProgramWriter::slice(const std::string& x, const Shape& shape, const SliceRange& range,
                                 std::int64_t count) {
  const std::int64_t end = range.start + count * range.step;
  return out_.add("Slice", {x, out_.integer(range.start), out_.integer(end < 0 ? -shape[range.axis] - 1 : end),
                            out_.integer(range.axis), out_.integer(range.step)});
}

std::string ProgramWriter::pad(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const auto [axis, start, step] = attributes.as<SliceRange>();
  const Shape& shape = shape_of(operands[0]);
  if (step == 1) {
    return out_.add("Pad", {value(operands[0]), out_.integers(Integers{start, spec.shape[axis] - start - shape[axis]}),
                            "", out_.integer(axis)});
  }
  const std::string steps = out_.add("Mul", {out_.range(shape[axis]), out_.integer(step)});
  const Shape along = reduced_shape(shape, ~axis_bit(axis));
  const std::string places = out_.reshape(out_.add("Add", {steps, out_.integer(start)}), along);
  return out_.add("ScatterElements", {zeros(spec), expanded({places, along}, shape), value(operands[0])},
                  {attribute("axis", axis)});
}

}  // namespace weft::detail::onnx
