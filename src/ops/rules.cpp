#include "ops/rules.hpp"

#include "core/lifetime.hpp"
#include "ops/building.hpp"
#include "ops/elementwise/operands.hpp"
#include "ops/window.hpp"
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

/// `use(call)`, for the call that made `out`. An element-wise op on a half type is done again in float32, since a slope
/// from its rounded result could be far off, or overflow where the derivative does not.
Tensor with_wide_call(const Tensor& out, const auto& use) {
  const Node& node = node_of(out);
  if (!is_half(out.dtype()) || kind_of(node.op) != OpKind::elementwise) return use(call_of(out));
  std::vector<Tensor> inputs;
  for (const Tensor& input : node.inputs) inputs.push_back(widened(input));
  const Tensor wide = apply(node.op, inputs, node.attributes);
  return use(Call{inputs, inputs.front(), inputs.back(), wide, node.attributes});
}

/// In the chain rule, a zero that comes from the side of the result means "not chosen", and wins over anything. A zero
/// from the side of the inputs wins over an infinity, but must not hide a NaN.
Tensor chain_rule(const Tensor& outer, const Tensor& inner, bool any_zero_wins) {
  return arithmetic(any_zero_wins ? Op::mul_or_zero : Op::times_slope, outer, inner);
}

/// Whether the slope in this input is a factor whose zeros hide a NaN in the op's own result.
bool slope_masks(Op op, std::size_t input) { return op == Op::mul_or_zero || (op == Op::times_slope && input == 1); }

/// Whether a slope of this op can be NaN although its result is not.
bool has_stray_nans(Op op) {
  return op == Op::mul_or_zero || op == Op::times_slope || op == Op::pow || op == Op::xlogy || op == Op::hypot ||
         op == Op::atan2;
}

bool may_be_zero(const Tensor& x) {
  const Node& node = node_of(x);
  return !node.has_data() || !node.value.is_filled_for_good() || !node.value.first().as<bool>();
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
  // If only one operand of `add` or `subtract` has a tangent, there is no need to make zeros for the other. The op then
  // multiplies that tangent by 1 or -1, which is also what its transpose rule does.
  if ((node.op == Op::add || node.op == Op::subtract) && tangents[0].defined() != tangents[1].defined()) {
    const std::size_t input = tangents[0].defined() ? 0 : 1;
    return broadcast_to(rule_for(node.op)->transpose(call_of(out), tangents[input], input), out.shape());
  }
  if (node.op == Op::refine || node.op == Op::composite) return broadcast_to(tangents[0], out.shape());
  if (node.op == Op::max_pool) {
    return apply(Op::pool_pick, out.shape(), out.dtype(),
                 {tangents[0], pool_keys(node.inputs[0], node.attributes.as<WindowAxes>())}, node.attributes);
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
  const bool is_held = input > 0 && (op == Op::gather || op == Op::scatter_add || op == Op::pool_pick ||
                                     op == Op::pool_spread || op == Op::refine || op == Op::composite);
  return rule != nullptr && !is_held && (op != Op::put || input != 1) &&
         (rule->transpose != nullptr || rule->partials[input] != nullptr);
}

Tensor pull_back(const Tensor& out, std::size_t input, const Tensor& dy, bool is_alone) {
  const Node& node = node_of(out);
  const bool is_real = !is_complex(node.inputs[input].dtype());
  if (node.op == Op::cast && is_real && is_complex(dy.dtype())) return pull_back(out, input, real(dy));
  // The gradient of an integer variable stays floating once it has become so, since rounding would lose it.
  if (node.op == Op::cast && is_integer(node.inputs[0].dtype()) && !is_integer(dy.dtype())) return dy;
  const Rule& rule = *rule_for(node.op);
  const auto unbroadcast = [&](const Tensor& dx) {
    return kind_of(node.op) == OpKind::elementwise ? sum_to(dx, node.inputs[input].shape()) : dx;
  };
  if (rule.transpose != nullptr) return unbroadcast(rule.transpose(call_of(out), dy, input));
  Tensor slope = with_wide_call(out, rule.partials[input]);
  // In mask * x, a NaN in x would show only in the cotangent of the mask, which nobody has asked for.
  if (node.op == Op::multiply && is_alone && is_real && is_floating(out.dtype()) &&
      may_be_zero(node.inputs[1 - input])) {
    slope = where(isnan(out), NAN, slope);
  }
  const bool any_zero_wins = slope_masks(node.op, input);
  if (is_complex(dy.dtype())) {
    const Tensor dx = chain_rule(dy, conj(slope), any_zero_wins);
    return unbroadcast(is_real ? real(dx) : dx);
  }
  const Tensor dx = unbroadcast(chain_rule(dy, slope, any_zero_wins));
  return is_half(dy.dtype()) ? dx.to(dy.dtype()) : dx;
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
      const Tensor slope = with_wide_call(out, rule.partials[input]);
      part = has_stray_nans(node.op) ? chain_rule(tangents[input], slope, true)
                                     : chain_rule(slope, tangents[input], false);
    }
    total = total.defined() ? total + part : part;
  }
  if (is_half(out.dtype())) total = total.to(out.dtype());
  return kind_of(node.op) == OpKind::reduction ? sum_to(total, out.shape()) : broadcast_to(total, out.shape());
}

Tensor sum_to(const Tensor& x, const Shape& shape) {
  if (x.shape() == shape) return x;
  AxisMask axes = 0;
  for (int axis = -x.rank(); axis < 0; ++axis) {
    if (axis < -shape.rank() || shape[axis] != x.shape()[axis]) axes |= axis_bit(axis + x.rank());
  }
  return reshape(apply(Op::sum, {x}, ReducedAxes{axes}), shape);
}

}  // namespace weft::detail
