// Loops and custom derivatives.

#include "core/fail.hpp"
#include "onnx/export/program_writer.hpp"
#include "portable/lower.hpp"
#include "tensor/compound.hpp"
#include "transform/control/custom.hpp"
#include "transform/trace.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail::onnx {

Names ProgramWriter::compound(const Instruction& instruction) {
  const auto& [op, spec, operands, attributes] = instruction;
  if (op == Op::loop) return loop(instruction);
  if (op == Op::custom) return custom(instruction);
  const Definition& host = attributes.definition();
  Names none(host.results.size());
  std::ranges::fill(none, out_.impossible(fmt::format("'{}' is a host op, whose C++ no file can hold", host.name)));
  return none;
}

Names ProgramWriter::loop(const Instruction& instruction) {
  const auto& loop = instruction.attributes.definition<LoopDefinition>();
  const auto outer = LoopOperands<std::string>::split(loop, values(instruction.operands));
  const bool has_condition = loop.limit == Limit::condition;
  const std::string count = has_condition                ? ""
                            : loop.limit == Limit::count ? outer.count[0]
                                                         : out_.number(loop.length, DType::i64);

  Builder body(out_.shared());
  const auto input = [&](const Spec& spec) {
    body.add_input(body.new_name(), spec);
    return body.graph().inputs.back().port.name;
  };
  const std::string number = input({{}, DType::i64});
  const std::string goes_on = has_condition ? "" : input({{}, DType::boolean});
  Names inputs;
  for (ValueId carry = 0; carry < loop.carry_count; ++carry) inputs.push_back(input(loop.body[carry].spec));
  const std::string position =
      loop.reverse ? body.add("Sub", {body.add("Sub", {count, body.number(1, DType::i64)}), number}) : number;
  for (const std::string& scanned : outer.scanned) inputs.push_back(body.add("Gather", {scanned, position}));
  const Names outputs = ProgramWriter(body, loop.body, holds_rules_).run(join(inputs, outer.captures));
  if (!has_condition) body.add_output(goes_on, {{}, DType::boolean});
  for (std::size_t index = 0; index < outputs.size(); ++index)
    body.add_output(outputs[index], loop.body[loop.body.outputs[index]].spec);

  // Under a condition, that is Weft's first carry.
  Node node{"Loop", join(has_condition ? Names{""} : Names{count, ""}, outer.carries)};
  node.attributes.push_back(
      {.name = "body", .kind = Attribute::graph, .body = std::make_shared<Graph>(std::move(body.graph()))});
  if (loop.limit != Limit::length && loop.length >= 0) node.notes["weft.max_steps"] = std::to_string(loop.length);
  if (has_condition) return join(Names{out_.number(false, DType::boolean)}, out_.add(node, outputs.size() - 1));
  Names results = out_.add(node, outputs.size());
  for (std::size_t index = loop.carry_count; index < results.size(); ++index)
    results[index] = stack_of(loop, results[index], count, loop.results[index].shape);
  return results;
}

/// ONNX stacks as many slices as there were steps, in their order. Weft's stack has a fixed length, by position.
std::string ProgramWriter::stack_of(const LoopDefinition& loop, const std::string& steps, const std::string& count,
                                    const Shape& shape) {
  if (loop.limit == Limit::length) return loop.reverse ? slice(steps, shape, {0, shape[0] - 1, -1}, shape[0]) : steps;
  const std::string taken = out_.add("Shape", {steps}, {attribute("end", 1)});
  const std::string sizes = out_.add("Concat", {taken, out_.integers(splice(shape, 0, 1, {}))}, {attribute("axis", 0)});
  const std::string pads =
      out_.add("Concat", {out_.integer(0), out_.add("Sub", {out_.integer(shape[0]), taken})}, {attribute("axis", 0)});
  std::string all =
      out_.add("Pad", {out_.add("Reshape", {steps, sizes}, {attribute("allowzero", 1)}), pads, "", out_.integer(0)});
  if (!loop.reverse) return all;
  const std::string last = out_.add("Sub", {count, out_.integer(1)});
  return out_.add("Gather", {all, out_.add("Max", {out_.add("Sub", {last, out_.range(shape[0])}), out_.integer(0)})});
}

/// To a runtime, the node only passes the results on. Its attributes name the functions of its first derivatives, in
/// which any other custom op has none.
Names ProgramWriter::custom(const Instruction& instruction) {
  const auto& definition = instruction.attributes.definition<CustomRule>();
  const std::size_t count = definition.results.size(), operands = instruction.operands.size();
  // A rule may use the results, which have that same rule, and so it serves for higher derivatives too.
  const SharedDefinition& key = instruction.attributes.as<SharedDefinition>();
  auto& rules = out_.shared().rules;
  if (holds_rules_ && !rules.contains(key)) {
    const Names names = rules[key] = {out_.new_name() + "_backward", out_.new_name() + "_forward"};
    add_rule(instruction, names[0], true);
    add_rule(instruction, names[1], false);
  }
  const Names names = rules.contains(key) ? rules.at(key) : Names(2);
  Node node{
      fmt::format("custom_{}of{}", count, operands),
      values(instruction.operands),
      {},
      {attribute("name", definition.name), attribute("arguments", static_cast<std::int64_t>(definition.argument_count)),
       attribute("dependencies", static_cast<std::int64_t>(definition.dependency_count)),
       attribute("backward", names[0]), attribute("forward", names[1])},
      kWeft};
  node.inputs.push_back(out_.number(out_.shared().batch, DType::i64));
  if (!out_.shared().functions.contains(node.op_type)) {
    Builder body(out_.shared());
    for (std::size_t index = 0; index <= operands; ++index) {
      const std::string name = body.new_name();
      body.add_input(name, {});
      if (index < operands && index + count >= operands) body.add_output(name, {});
    }
    out_.shared().functions[node.op_type] = {
        node.op_type, kWeft, "", std::move(body.graph()), {"name", "arguments", "dependencies", "backward", "forward"}};
  }
  return out_.add(node, count);
}

void ProgramWriter::add_rule(const Instruction& instruction, const std::string& name, bool is_backward) {
  const auto& definition = instruction.attributes.definition<CustomRule>();
  std::vector<Spec> specs;
  for (const ValueId operand : instruction.operands) specs.push_back(program_[operand].spec);
  const std::size_t count = specs.size();
  specs = join(
      specs, is_backward
                 ? definition.results
                 : std::vector(specs.begin(), specs.begin() + static_cast<std::ptrdiff_t>(definition.argument_count)));
  const auto derivative = [&](Leaves seeds) {
    const Leaves operands = take_front(seeds, count);
    Flags chosen;
    for (const Tensor& x : operands)
      chosen.push_back(chosen.size() < definition.argument_count && is_inexact(x.dtype()));
    for (Tensor& seed : seeds) seed = is_inexact(seed.dtype()) ? seed : Tensor();
    const Differentiation call(operands, chosen);
    const Leaves results = apply_compound(Op::custom, instruction.attributes.as<SharedDefinition>(), call.variables());
    seeds.resize(is_backward ? results.size() : count);
    Leaves found = is_backward ? or_zeros(call.pull_back(results, seeds), operands)
                               : or_zeros(call.push_forward(results, seeds), results);
    found.resize(is_backward ? definition.argument_count : results.size());
    return found;
  };
  try {
    const Trace traced = trace(derivative, specs);
    if (!traced.captures.empty()) return;
    Builder body(out_.shared());
    Names inputs;
    for (const Spec& spec : specs) {
      if (inputs.size() == count) body.add_input(out_.shared().batch_name(), {});
      body.add_input(inputs.emplace_back(body.new_name()), spec);
    }
    const Program program = portable::lowered(traced.program);
    for (const std::string& output : ProgramWriter(body, program, false).run(inputs)) body.add_output(output, {});
    finish(body.graph());
    out_.shared().functions[name] = {.name = name, .domain = kWeft, .body = std::move(body.graph())};
  } catch (const Error&) {
    // The values are still right, and asking the loaded model for this derivative is an error.
    return;
  }
}

}  // namespace weft::detail::onnx
