#include "ir/verify.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ir/compound.hpp"
#include "ir/printer.hpp"
#include "ir/shape_rule.hpp"

namespace weft::detail {

namespace {

void expect_like(const Spec& found, const Spec& expected) {
  if (found.shape != expected.shape) fail("the shape {} should be {}", found.shape, expected.shape);
  if (found.dtype != expected.dtype) fail("the dtype {} should be {}", found.dtype, expected.dtype);
}

/// A loop's operands and results are like those of its body, but what is scanned or stacked has one more axis.
void verify_loop(const LoopDefinition& loop, std::span<const Spec* const> operands) {
  const Program& body = loop.body;
  if (std::ssize(operands) != body.input_count + (loop.limit == Limit::count ? 1 : 0) ||
      loop.results.size() != body.outputs.size() || loop.carry_count > std::ssize(body.outputs)) {
    fail("its body has another number of inputs or outputs");
  }
  const auto outside = [&](ValueId id, bool is_stack) {
    return Spec{is_stack ? splice(body[id].spec.shape, 0, 0, {loop.length}) : body[id].spec.shape, body[id].spec.dtype};
  };
  for (ValueId input = 0; input < body.input_count; ++input) {
    const bool is_carry = input < loop.carry_count;
    expect_like(*operands[input], outside(input, !is_carry && input < loop.carry_count + loop.scanned_count));
    if (is_carry) expect_like(body[body.outputs[input]].spec, body[input].spec);
  }
  for (int result = 0; result < std::ssize(loop.results); ++result) {
    expect_like(loop.results[result], outside(body.outputs[result], result >= loop.carry_count));
  }
}

const auto& numbered(const auto& all, const Attributes& attributes, std::string_view what) {
  const std::int64_t number = attributes.as<Ordinal>().number;
  if (number < 0 || number >= std::ssize(all)) fail("there is no such {}", what);
  return all[number];
}

void verify_instruction(const Program& program, ValueId id) {
  const auto& [op, spec, ids, attributes] = program[id];
  if ((op == Op::input) != (id < program.input_count)) fail("the inputs are not the first instructions");
  if (!takes_attributes(op, attributes)) fail("its attributes are those of another op");
  const int count = info_of(op).operand_count;
  const bool may_have_none = op == Op::iota || kind_of(op) == OpKind::compound;
  if (count == kAny ? ids.empty() && !may_have_none : std::ssize(ids) != count) fail("it has {} operands", ids.size());

  std::vector<const Spec*> operands;
  for (const ValueId operand : ids) {
    if (operand < 0 || operand >= id) fail("an operand does not come before it");
    if ((kind_of(program[operand].op) == OpKind::compound) != (op == Op::result))
      fail("only `result` reads a compound op");
    operands.push_back(&program[operand].spec);
  }
  if (op == Op::constant) return expect_like(spec, numbered(program.constants, attributes, "constant").spec);
  if (op == Op::fill) return expect_like(spec, {spec.shape, attributes.as<FillValue>().value.dtype()});
  if (op == Op::loop) return verify_loop(*loop_of(op, attributes), operands);
  if (op == Op::result)
    return expect_like(spec, numbered(program[ids[0]].attributes.definition().results, attributes, "result"));
  if (kind_of(op) != OpKind::source && kind_of(op) != OpKind::compound)
    expect_like(spec, result_spec(op, operands, attributes, spec));
}

}  // namespace

void verify(const Program& program, std::string_view maker) {
  const auto refuse = [&](const std::string& what) {
    fail("This is a fault in Weft: after {}, {}. The Program is:\n{}", maker, what, to_text(program));
  };
  for (ValueId id = 0; id < program.size(); ++id) {
    try {
      verify_instruction(program, id);
    } catch (const Error& error) {
      refuse(fmt::format("%{} is wrong: {}", id, error.what()));
    }
    if (const LoopDefinition* loop = loop_of(program[id].op, program[id].attributes)) verify(loop->body, maker);
  }
  const auto is_value = [&](ValueId id) { return id >= 0 && id < program.size(); };
  if (!std::ranges::all_of(program.outputs, is_value)) refuse("an output is no value");
}

}  // namespace weft::detail
