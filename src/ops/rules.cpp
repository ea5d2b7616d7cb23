#include "ops/rules.hpp"

#include "core/lifetime.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

const Rule* rule_for(Op op) {
  const auto& rules_by_op = immortal([] {
    std::array<const Rule*, kOps.size()> table{};
    for (const auto rules : {elementwise_rules(), complex_rules(), math_rules(), manipulation_rules(), indexing_rules(),
                             reduction_rules(), matmul_rules(), window_rules()}) {
      for (const Rule& rule : rules) table[static_cast<std::size_t>(rule.op)] = &rule;
    }
    return table;
  });
  return rules_by_op[static_cast<std::size_t>(op)];
}

Call call_of(const Tensor& out) {
  const Node& node = node_of(out);
  return {node.inputs, node.inputs.front(), node.inputs.back(), out, node.attributes};
}

/// The op that made `out`, on other inputs.
Tensor apply_again(const Tensor& out, std::vector<Tensor> inputs) {
  const Node& node = node_of(out);
  if (node.op == Op::transfer) return inputs[0].to(out.device());
  if (kind_of(node.op) == OpKind::other || kind_of(node.op) == OpKind::window)
    inputs[0] = beside(inputs[0], out.device());
  return apply(node.op, out.shape(), out.dtype(), inputs, node.attributes);
}

Tensor push_through_linear(const Tensor& out, std::span<const Tensor> tangents) {
  const Node& node = node_of(out);
  // A term of a sum needs no zero beside it. Its map is its own transpose.
  if ((node.op == Op::add || node.op == Op::subtract) && tangents[0].defined() != tangents[1].defined()) {
    const std::size_t input = tangents[0].defined() ? 0 : 1;
    return broadcast_to(rule_for(node.op)->transpose(call_of(out), tangents[input], input), out.shape());
  }
  if (node.op == Op::max_pool) {
    return apply(Op::pool_pick, out.shape(), out.dtype(), {tangents[0], node.inputs[0]}, node.attributes);
  }
  std::vector<Tensor> inputs = node.inputs;
  for (std::size_t input = 0; input < inputs.size(); ++input) {
    if (!is_differentiable(inputs[input].dtype()) || !has_rule(node.op, input)) continue;
    inputs[input] = tangents[input].defined() ? tangents[input] : zeros_like(inputs[input]);
  }
  return apply_again(out, std::move(inputs));
}

}  // namespace

bool has_rule(Op op, std::size_t input) {
  const Rule* rule = rule_for(op);
  const bool is_index =
      input == 1 && (op == Op::gather || op == Op::scatter_add || op == Op::pool_pick || op == Op::pool_spread);
  return rule != nullptr && !is_index && (rule->transpose != nullptr || rule->partials[input] != nullptr);
}

Tensor pull_back(const Tensor& out, std::size_t input, const Tensor& dy) {
  const Node& node = node_of(out);
  const bool is_real = !is_complex(node.inputs[input].dtype());
  if (node.op == Op::cast && is_real && is_complex(dy.dtype())) return pull_back(out, input, real(dy));
  // The gradient of an integer variable stays floating once it has become so, since rounding would lose it.
  if (node.op == Op::cast && is_integer(node.inputs[0].dtype()) && !is_integer(dy.dtype())) return dy;
  const Rule& rule = *rule_for(node.op);
  const Call call = call_of(out);
  Tensor dx;
  if (rule.transpose != nullptr) {
    dx = rule.transpose(call, dy, input);
  } else if (!is_complex(dy.dtype())) {
    dx = mul_or_zero(dy, rule.partials[input](call));
  } else {
    dx = mul_or_zero(dy, conj(rule.partials[input](call)));
    if (is_real) dx = real(dx);
  }
  return kind_of(node.op) == OpKind::elementwise ? sum_to(dx, node.inputs[input].shape()) : dx;
}

Tensor push_forward(const Tensor& out, std::span<const Tensor> tangents) {
  const Node& node = node_of(out);
  const Rule& rule = *rule_for(node.op);
  if (rule.transpose != nullptr && !rule.is_bilinear) return push_through_linear(out, tangents);

  Tensor total;
  for (std::size_t input = 0; input < tangents.size(); ++input) {
    if (!tangents[input].defined()) continue;
    Tensor part;
    if (rule.is_bilinear) {
      std::vector<Tensor> inputs = node.inputs;
      inputs[input] = tangents[input];
      part = apply_again(out, std::move(inputs));
    } else {
      part = mul_or_zero(tangents[input], rule.partials[input](call_of(out)));
    }
    total = total.defined() ? total + part : part;
  }
  return kind_of(node.op) == OpKind::reduction ? sum_to(total, out.shape()) : broadcast_to(total, out.shape());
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
