// Convolution and pooling. ONNX has the groups and their channels on one axis, where Weft has two: see ir/window.hpp.

#include "onnx/export/program_writer.hpp"

namespace weft::detail::onnx {

namespace {

/// ONNX's attributes for a window that goes from `image` to `response`.
struct Placement {
  Placement(const Instruction& instruction, const Shape& image, const Shape& response) {
    const int rank = image.rank() - kLeadingAxes;
    for (int axis = 0; axis < rank; ++axis) {
      const WindowAxis& window = instruction.attributes.as<WindowAxes>()[kMaxWindowRank - rank + axis];
      const std::int64_t covered = (response[kLeadingAxes + axis] - 1) * window.stride + window.reach();
      kernel.push_back(window.size);
      strides.push_back(window.stride);
      dilations.push_back(window.dilation);
      before.push_back(window.before);
      after.push_back(covered - window.before - image[kLeadingAxes + axis]);
    }
  }

  /// What the windows do not reach is less than a stride, so it needs no mention.
  NodeAttributes attributes() const {
    Integers pads = before;
    for (std::size_t axis = 0; axis < after.size(); ++axis) {
      const bool may_be_even = after[axis] <= before[axis] && before[axis] < after[axis] + strides[axis];
      pads.push_back(may_be_even ? before[axis] : std::max<std::int64_t>(after[axis], 0));
    }
    return {attribute("kernel_shape", kernel), attribute("strides", strides), attribute("dilations", dilations),
            attribute("pads", pads)};
  }

  Integers kernel, strides, dilations, before;
  /// It is negative where the last window ends before the image.
  Integers after;
};

/// With two neighbouring axes as one.
Shape with_merged(const Shape& shape, int axis) { return splice(shape, axis, 2, {shape[axis] * shape[axis + 1]}); }

}  // namespace

ProgramWriter::Written ProgramWriter::window(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  if (op == Op::conv_weight) return weight_gradient(instruction);
  const Shape& given = shape_of(operands[0]);
  if (!is_convolution(op)) return pool(instruction);

  const std::string filter = in_shape(operands[1], with_merged(shape_of(operands[1]), 0));
  const Attribute groups = attribute("group", given[1]);
  if (op == Op::conv) {
    const Placement at(instruction, given, spec.shape);
    const Instruction& weight = program_[operands[1]];
    if (weight.op == Op::fill && given[1] * given[2] * spec.shape[2] == 1 &&
        std::ranges::count(at.dilations, 1) == std::ssize(at.dilations) &&
        std::ranges::equal(at.before, at.kernel, std::less()) && std::ranges::equal(at.after, at.kernel, std::less()) &&
        spec.dtype != DType::f64) {
      const Written means = pool(instruction);
      const double factor =
          weight.attributes.as<FillValue>().value.as<double>() * static_cast<double>(weight.spec.shape.elements());
      return {factor == 1 ? means.name : out_.add("Mul", {means.name, out_.number(factor, spec.dtype)}), means.shape};
    }
    return {out_.add("Conv", {in_shape(operands[0], with_merged(given, 1)), filter},
                     join(at.attributes(), NodeAttributes{groups})),
            with_merged(spec.shape, 1)};
  }

  const Placement at(instruction, spec.shape, given);
  Integers pads = at.before;
  Integers extra;
  for (const std::int64_t after : at.after) {
    pads.push_back(std::max<std::int64_t>(after, 0));
    extra.push_back(std::max<std::int64_t>(-after, 0));
  }
  NodeAttributes all = join(at.attributes(), NodeAttributes{groups});
  all[3] = attribute("pads", pads);
  std::string y = out_.add("ConvTranspose", {in_shape(operands[0], with_merged(given, 1)), filter}, all);
  if (std::ranges::max(extra) > 0) y = out_.add("Pad", {y, out_.integers(join(Integers(extra.size() + 4), extra))});
  return {y, with_merged(spec.shape, 1)};
}

/// Weft pools planes, which keep here the batch and the channels that they came from.
ProgramWriter::Written ProgramWriter::pool(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const ValueId keys = op == Op::pool_pick || op == Op::pool_spread ? operands[1] : operands[0];
  const Shape& image = shape_of(keys);
  const Shape& response = op == Op::pool_spread ? shape_of(operands[0]) : spec.shape;
  const Placement at(instruction, image, response);
  Shape planes = written_[keys].shape;
  if (planes.rank() < 3 || splice(planes, 0, 2, {}) != splice(image, 0, kLeadingAxes, {}))
    planes = with_merged(image, 1);
  const Shape pooled = splice(response, 0, kLeadingAxes, {planes[0], planes[1]});
  const std::string x = in_shape(keys, planes);
  if (op == Op::conv)
    return {out_.add("AveragePool", {x}, join(at.attributes(), NodeAttributes{attribute("count_include_pad", 1)})),
            pooled};
  if (op == Op::max_pool) return {out_.add("MaxPool", {x}, at.attributes()), pooled};

  const Shape each{response.elements()}, all{image.elements()};
  const std::string winners = out_.reshape(out_.add({"MaxPool", {x}, {}, at.attributes()}, 2)[1], each);
  if (op == Op::pool_pick) return {out_.add("Gather", {in_shape(operands[0], all), winners}), each};
  return {out_.add("ScatterElements", {zeros({all, spec.dtype}), winners, in_shape(operands[0], each)},
                   {attribute("reduction", "add")}),
          all};
}

/// A convolution of the image with the response, in which the batch is the channels, and stride and dilation swap.
ProgramWriter::Written ProgramWriter::weight_gradient(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  const Shape &image = shape_of(operands[0]), &response = shape_of(operands[1]);
  const Placement at(instruction, image, response);
  const auto turned = [&](const std::string& x, const Shape& shape, Integers order, int merged) {
    Shape moved = shape;
    for (int axis = 0; axis < kLeadingAxes; ++axis) moved[axis] = shape[order[axis]];
    while (std::ssize(order) < shape.rank()) order.push_back(std::ssize(order));
    const std::string y = out_.add("Transpose", {x}, {attribute("perm", order)});
    return merged < 0 ? y : out_.reshape(y, with_merged(moved, merged));
  };
  const Integers none(2);
  const std::string x = out_.add(
      "Pad", {turned(value(operands[0]), image, {2, 1, 0}, 1), out_.integers(join(none, at.before, none, at.after))});
  const std::string sums =
      out_.add("Conv", {x, turned(value(operands[1]), response, {1, 2, 0}, 0)},
               {attribute("strides", at.dilations), attribute("dilations", at.strides), attribute("group", image[1])});
  const Shape apart = splice(spec.shape, 0, kLeadingAxes, {spec.shape[2], spec.shape[0], spec.shape[1]});
  return {turned(out_.reshape(sums, apart), apart, {1, 2, 0}, -1), spec.shape};
}

}  // namespace weft::detail::onnx
