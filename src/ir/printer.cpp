#include "ir/printer.hpp"

#include <fmt/format.h>

#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "ir/compound.hpp"

#include <algorithm>

namespace weft::detail {

namespace {

std::string describe_loop(const LoopDefinition& loop) {
  std::string text = fmt::format(" carries={} scanned={}", loop.carry_count, loop.scanned_count);
  if (loop.length < 0) return text;
  return fmt::format("{} {}={}{}", text, loop.limit == Limit::length ? "steps" : "max_steps", loop.length,
                     loop.reverse ? " reverse" : "");
}

std::string describe_window(const WindowAxes& window, int rank) {
  const auto each = [&](std::int32_t WindowAxis::* field) {
    Shape values;
    for (const WindowAxis& axis : std::span(window).last(std::clamp(rank - kLeadingAxes, 0, kMaxWindowRank)))
      values.push_back(axis.*field);
    return values;
  };
  return fmt::format(" size={} stride={} dilation={} before={}", each(&WindowAxis::size), each(&WindowAxis::stride),
                     each(&WindowAxis::dilation), each(&WindowAxis::before));
}

std::string describe_axes(AxisMask mask) {
  Shape axes;
  for (int axis = 0; axis < kMaxRank; ++axis) {
    if (has_axis(mask, axis)) axes.push_back(axis);
  }
  return axes.empty() ? "" : fmt::format(" axes={}", axes);
}

std::string describe_attributes(const Instruction& instruction) {
  if (const auto* loop = loop_of(instruction.op, instruction.attributes)) return describe_loop(*loop);
  const int rank = instruction.spec.shape.rank();
  return instruction.attributes.visit(Overloaded{
      [&](const Ordinal& x) { return instruction.op == Op::result ? fmt::format(" index={}", x.number) : ""; },
      [](const FillValue& x) { return fmt::format(" {}", format_number(x.value)); },
      [](const OneAxis& x) { return fmt::format(" axis={}", x.axis); },
      [](const ReducedAxes& x) { return describe_axes(x.axes); },
      [&](const AxisOrder& x) { return fmt::format(" order=[{}]", fmt::join(std::span(x.order).first(rank), ", ")); },
      [](const SliceRange& x) { return fmt::format(" axis={} start={} step={}", x.axis, x.start, x.step); },
      [&](const WindowAxes& x) { return describe_window(x, rank); },
      [](const Guard& x) {
        return std::string(std::array{"", " guard=first", " guard=second", " guard=both"}[static_cast<int>(x)]);
      },
      [](const Composite& x) {
        return fmt::format(" \"{}\"{}{}", x.name, describe_axes(x.axes),
                           x.parameter != 0 ? fmt::format(" parameter={}", x.parameter) : "");
      },
      [](const auto&) { return std::string(); }});
}

/// A host op's name is the user's, so it may hold anything.
std::string escaped(std::string_view name) {
  std::string text;
  for (const char c : name) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text;
}

std::string describe_op(const Instruction& instruction) {
  const std::string_view name = name_of(instruction.op);
  if (kind_of(instruction.op) != OpKind::compound) return std::string(name);
  return fmt::format("{} \"{}\"", name, escaped(instruction.attributes.definition().name));
}

std::string describe_type(const Instruction& instruction) {
  if (kind_of(instruction.op) != OpKind::compound) return weft::to_string(instruction.spec);
  return fmt::format("({})", fmt::join(instruction.attributes.definition().results, ", "));
}

void write_text(const Program& program, const std::string& indent, std::string& text) {
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    text += fmt::format("{}%{}: {} = {}", indent, id, describe_type(instruction), describe_op(instruction));
    for (const ValueId operand : instruction.operands) text += fmt::format(" %{}", operand);
    text += describe_attributes(instruction) + '\n';
    if (const auto* loop = loop_of(instruction.op, instruction.attributes)) write_text(loop->body, indent + "  ", text);
  }
  text += indent + "return";
  for (const ValueId output : program.outputs) text += fmt::format(" %{}", output);
  text += '\n';
}

void write_dot(const Program& program, const std::string& prefix, std::string& text) {
  for (ValueId id = 0; id < program.size(); ++id) {
    const Instruction& instruction = program[id];
    const std::string node = fmt::format("{}_{}", prefix, id);
    const std::string label =
        fmt::format("{}{}\n{}", describe_op(instruction), describe_attributes(instruction), describe_type(instruction));
    text += fmt::format("  {} [label=\"{}\"];\n", node, escaped(label));
    for (const ValueId operand : instruction.operands) text += fmt::format("  {}_{} -> {};\n", prefix, operand, node);
    if (const auto* loop = loop_of(instruction.op, instruction.attributes)) {
      text += fmt::format("  subgraph cluster_{} {{\n", node);
      write_dot(loop->body, node, text);
      text += fmt::format("  }}\n  {0}_return -> {0} [style=dashed];\n", node);
    }
  }
  text += fmt::format("  {}_return [label=\"return\"];\n", prefix);
  for (const ValueId output : program.outputs) text += fmt::format("  {0}_{1} -> {0}_return;\n", prefix, output);
}

}  // namespace

std::string to_text(const Program& program) {
  std::string text;
  write_text(program, "", text);
  return text;
}

std::string to_dot(const Program& program) {
  std::string text = "digraph program {\n  node [shape=box];\n";
  write_dot(program, "v", text);
  return text + "}\n";
}

}  // namespace weft::detail
