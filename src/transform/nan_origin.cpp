#include "transform/nan_origin.hpp"

#include "tensor/compound.hpp"
#include "transform/autodiff/derivative.hpp"
#include "transform/evaluate.hpp"
#include "transform/trace.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

struct Followed {
  Tensor value;
  /// Only if the value holds a NaN.
  std::optional<std::string> origin{};
};

Program without_loops(const FlatFunction& f, const Leaves& inputs) {
  const Program program = trace(f, specs_of(inputs)).program;
  return trace([&](const Leaves& leaves) { return replay_unrolled(program, leaves); }, specs_of(inputs)).program;
}

/// A NaN that a `where` drops is followed no further, and so is never blamed.
Followed follow(const Tensor& value, std::string_view maker, const std::vector<Followed>& operands) {
  if (!has_nan(value)) return {value};
  const auto source =
      std::ranges::find_if(operands, [](const Followed& operand) { return operand.origin.has_value(); });
  return {value, source != operands.end() ? source->origin : std::string(maker)};
}

Leaves followed_values(const std::vector<Followed>& all) {
  Leaves values;
  for (const Followed& one : all) values.push_back(one.value);
  return values;
}

}  // namespace

bool has_nan(const Tensor& x) { return x.defined() && is_inexact(x.dtype()) && any(isnan(x)).item<bool>(); }

std::string nan_origin(const FlatFunction& f, const Leaves& inputs) {
  const Program program = without_loops(f, inputs);
  std::vector<Followed> start;
  for (const Tensor& input : inputs) start.push_back(follow(input, "", {}));
  const auto single = [&](const Instruction& instruction, const std::vector<Followed>& operands) {
    return follow(replay_one(program, instruction, followed_values(operands)), name_of(instruction.op), operands);
  };
  const auto compound = [](const Instruction& instruction, const std::vector<Followed>& operands) {
    const auto& definition = instruction.attributes.as<SharedDefinition>();
    std::vector<Followed> results;
    for (const Tensor& result : apply_compound(instruction.op, definition, followed_values(operands))) {
      results.push_back(follow(result, definition->name, operands));
    }
    return results;
  };
  for (const Followed& output : evaluate(program, start, single, compound)) {
    if (output.origin) return *output.origin;
  }
  return "";
}

std::string nan_origin(const FlatFunction& f, const Leaves& inputs, const Leaves& cotangents) {
  const auto scope = std::make_shared<Scope>(Scope::Kind::derivative);
  Leaves variables = inputs;
  for (Tensor& x : variables) x = is_inexact(x.dtype()) ? make_variable(x, scope, &x - variables.data()) : x;
  Leaves outputs = replay(without_loops(f, inputs), variables);
  scope->close();
  std::string origin;
  reverse_pass(*scope, std::move(outputs), cotangents, [&](const Tensor& out, const Tensor& dy, const Tensor& dx) {
    if (origin.empty() && has_nan(dx) && !has_nan(dy)) origin = name_of(node_of(out).op);
  });
  return origin;
}

}  // namespace weft::detail
