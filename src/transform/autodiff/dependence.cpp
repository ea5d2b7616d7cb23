#include "transform/autodiff/dependence.hpp"

#include <map>
#include <set>
#include <utility>

#include "ops/rules.hpp"
#include "transform/control/custom.hpp"

namespace weft::detail {

namespace {

bool any_set(const Flags& flags) { return std::ranges::find(flags, true) != flags.end(); }

/// Spreads dependence through a Program as more of its inputs turn out to have it. Only the users of a value that has
/// changed are looked at again, so a loop whose carries feed each other costs one pass, and not one for each carry.
class Spreading {
 public:
  Spreading(const Program& program, Dependence kind)
      : program_(program), kind_(kind), depends_(program.code.size()), users_(program.code.size()) {
    for (ValueId id = 0; id < program.size(); ++id) {
      for (const ValueId operand : program[id].operands) users_[operand].push_back(id);
    }
  }

  bool depends(ValueId id) const { return depends_[id]; }

  void add(ValueId id) {
    if (depends_[id]) return;
    depends_[id] = true;
    found_.push_back(id);
    waiting_.insert(users_[id].begin(), users_[id].end());
  }

  /// Returns the values that have become dependent since the last call.
  std::vector<ValueId> spread() {
    while (!waiting_.empty()) look_at(waiting_.extract(waiting_.begin()).value());
    return std::exchange(found_, {});
  }

 private:
  void look_at(ValueId id) {
    const auto& [op, spec, operands, attributes] = program_[id];
    Flags passing;
    for (const ValueId operand : operands) {
      const bool passes = kind_ == Dependence::value ? op != Op::iota
                                                     : passes_derivative(op, attributes, passing.size(),
                                                                         program_[operand].spec.dtype, spec.dtype);
      passing.push_back(depends_[operand] && passes);
    }
    if (kind_of(op) != OpKind::compound) {
      if (any_set(passing)) add(id);
      return;
    }
    const Flags results = dependent_results(op, attributes, passing, kind_);
    for (const ValueId result : users_[id]) {
      if (results[program_[result].attributes.as<Ordinal>().number]) add(result);
    }
  }

  const Program& program_;
  Dependence kind_;
  Flags depends_;
  std::vector<std::vector<ValueId>> users_;
  std::set<ValueId> waiting_;  // in the Program's order, so that an inner loop is looked at once for all its operands
  std::vector<ValueId> found_;
};

}  // namespace

bool passes_derivative(Op op, const Attributes& attributes, std::size_t input, DType operand, DType result,
                       bool integers) {
  if (op == Op::result) return true;
  if (is_differentiable(operand) ? !is_differentiable(result) : !integers || !is_integer(operand)) return false;
  if (op == Op::custom) return input < attributes.definition<CustomRule>().dependency_count;
  return kind_of(op) == OpKind::compound || has_rule(op, input);
}

LoopDependence::LoopDependence(const LoopDefinition& loop, const Flags& operands, Dependence kind)
    : inputs(operands.begin(), operands.begin() + loop.body.input_count) {
  Spreading body(loop.body, kind);
  for (ValueId input = 0; input < loop.body.input_count; ++input) {
    if (inputs[input]) body.add(input);
  }
  std::multimap<ValueId, ValueId> carry_of;  // by the output that becomes it
  for (ValueId carry = 0; carry < loop.carry_count; ++carry) carry_of.emplace(loop.body.outputs[carry], carry);

  for (std::vector found = body.spread();; found = body.spread()) {
    const bool was_limited = limit;
    limit = kind == Dependence::value &&
            (loop.limit == Limit::count ? operands.back() : loop.limit == Limit::condition && body.depends(0));
    if (found.empty() && limit == was_limited) break;
    for (ValueId carry = 0; limit != was_limited && carry < loop.carry_count; ++carry) body.add(carry);
    for (const ValueId value : found) {
      for (auto [entry, end] = carry_of.equal_range(value); entry != end; ++entry) body.add(entry->second);
    }
  }
  for (const ValueId output : loop.body.outputs) results.push_back(limit || body.depends(output));
  for (ValueId carry = 0; carry < loop.carry_count; ++carry) results[carry] = inputs[carry] = body.depends(carry);
}

Flags dependent_results(Op op, const Attributes& attributes, const Flags& operands, Dependence kind) {
  const bool any = any_set(operands);
  if (op == Op::loop && any) return LoopDependence(attributes.definition<LoopDefinition>(), operands, kind).results;
  Flags results;
  for (const Spec& spec : attributes.definition().results) {
    results.push_back(any && (kind == Dependence::value || is_differentiable(spec.dtype)));
  }
  return results;
}

}  // namespace weft::detail
