#include "ops/rules.hpp"

#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

const Rule* rule_for(Op op) {
  static const auto kTable = [] {
    std::array<const Rule*, kOps.size()> table{};
    for (const auto rules :
         {elementwise_rules(), manipulation_rules(), indexing_rules(), reduction_rules(), matmul_rules()}) {
      for (const Rule& rule : rules) table[static_cast<std::size_t>(rule.op)] = &rule;
    }
    return table;
  }();
  return kTable[static_cast<std::size_t>(op)];
}

}  // namespace

Tensor pull_back(const Tensor& out, std::size_t input, const Tensor& dy) {
  const Node& node = node_of(out);
  const Rule* rule = rule_for(node.op);
  if (rule == nullptr) return {};
  const Call call{node.inputs, node.inputs.front(), node.inputs.back(), out, node.attributes};
  const Tensor dx =
      rule->transpose != nullptr ? rule->transpose(call, dy, input) : mul_or_zero(dy, rule->partials[input](call));
  return kind_of(node.op) == OpKind::elementwise ? sum_to(dx, node.inputs[input].shape()) : dx;
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  AxisMask axes = 0;
  for (int axis = -x.rank(); axis < 0; ++axis) {
    if (axis < -shape.rank() || shape[axis] != x.shape()[axis]) axes |= axis_bit(axis + x.rank());
  }
  return reshape(apply(Op::sum, reduced_shape(x.shape(), axes), x.dtype(), {x}, {.axes = axes}), shape);
}

}  // namespace weft::detail
