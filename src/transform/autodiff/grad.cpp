#include "weft/transform/grad.hpp"

#include "core/fail.hpp"
#include "ops/rules.hpp"
#include "transform/autodiff/derivative.hpp"
#include "transform/autodiff/seeds.hpp"

namespace weft::detail {

Differentiation::Differentiation(Leaves leaves, const Flags& chosen)
    : scope_(std::make_shared<Scope>(Scope::Kind::derivative)), variables_(std::move(leaves)) {
  for (std::size_t index = 0; index < variables_.size(); ++index) {
    Tensor& leaf = variables_[index];
    if (!is_differentiable(leaf.dtype()) || !(chosen.empty() || chosen[index])) continue;
    CutSet cuts;
    cuts.add_unrecorded_gradients(node_of(leaf).cuts);
    leaf = make_variable(leaf, scope_, static_cast<std::int64_t>(index), 0, std::move(cuts));
  }
}

Differentiation::~Differentiation() { scope_->close(); }

void Differentiation::close() const { scope_->close(); }

Leaves Differentiation::pull_back(Leaves outputs, const Leaves& cotangents) const {
  close();
  Leaves result(variables_.size());
  for (auto& [variable, cotangent] : reverse_pass(*scope_, std::move(outputs), cotangents)) {
    result[node_of(variable).attributes.as<VariableMark>().number] = std::move(cotangent);
  }
  return result;
}

Leaves Differentiation::push_forward(const Leaves& outputs, const Leaves& tangents) const {
  close();
  return forward_pass(*scope_, outputs, tangents);
}

Leaves Differentiation::gradient(Tensor loss) const {
  const Leaves seed{loss_seed("grad", loss)};
  Leaves outputs;
  outputs.push_back(std::move(loss));
  return finished(pull_back(std::move(outputs), seed), variables_);
}

Leaves Differentiation::vjp(const Leaves& outputs, const Leaves& cotangents) const {
  return finished(pull_back(outputs, as_seeds("vjp: cotangent", cotangents, outputs)), variables_);
}

Leaves Differentiation::jvp(const Leaves& outputs, const Leaves& tangents) const {
  return finished(push_forward(outputs, as_seeds("jvp: tangent", tangents, variables_)), outputs);
}

Tensor release_graph(const Tensor& x) {
  if (!x.defined()) return x;
  const Node& node = node_of(x);
  return node.scopes.empty() || node.scopes.any_open() || !node.has_data() ? x : wrap(node.value, node.cuts);
}

}  // namespace weft::detail
