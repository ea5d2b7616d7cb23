#include "weft/transform/grad.hpp"

#include "core/fail.hpp"
#include "ops/rules.hpp"
#include "tensor/walk.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

Differentiation::Differentiation(Leaves leaves)
    : scope_(std::make_shared<Scope>(Scope::Kind::derivative)), variables_(std::move(leaves)) {
  for (Tensor& leaf : variables_) {
    if (is_floating(leaf.dtype())) leaf = make_variable(leaf, scope_);
  }
}

Differentiation::~Differentiation() { scope_->close(); }

Leaves Differentiation::backward(const Tensor& loss) {
  // From here on, operations are recorded only for the transforms outside this one.
  scope_->close();
  if (loss.size() != 1 || !is_floating(loss.dtype())) {
    fail("grad: the loss must be one floating number, but is {}. Reduce it, with sum or mean.", loss.spec());
  }

  const Subgraph graph(std::span(&loss, 1), *scope_);
  std::vector<Tensor> cotangents(graph.nodes().size());
  if (!cotangents.empty()) cotangents.back() = ones_like(loss);
  for (std::size_t position = cotangents.size(); position-- > 0;) {
    if (!cotangents[position].defined()) continue;
    const Tensor& out = graph.nodes()[position];
    const std::vector<Tensor>& inputs = node_of(out).inputs;
    bool is_variable = true;
    for (std::size_t input = 0; input < inputs.size(); ++input) {
      const int source = graph.find(inputs[input]);
      is_variable = is_variable && source < 0;
      if (source < 0 || !is_floating(inputs[input].dtype())) continue;
      const Tensor part = pull_back(out, input, cotangents[position]);
      if (part.defined()) cotangents[source] = cotangents[source].defined() ? cotangents[source] + part : part;
    }
    if (!is_variable) cotangents[position] = Tensor();
  }

  Leaves gradients;
  for (const Tensor& variable : variables_) {
    const int position = graph.find(variable);
    const bool reached = position >= 0 && cotangents[position].defined();
    gradients.push_back(reached ? cotangents[position] : zeros_like(variable));
    // A filled value stays in the compiler's sight while tracing, and joins any device there.
    if (node_of(variable).has_data()) gradients.back() = beside(gradients.back(), variable.device());
  }
  return gradients;
}

Tensor release_graph(const Tensor& x) {
  if (!x.defined()) return x;
  const Node& node = node_of(x);
  return node.scopes.empty() || node.scopes.any_open() || !node.has_data() ? x : wrap(node.value);
}

}  // namespace weft::detail
