#include "ops/window.hpp"

#include <algorithm>
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// The cotangent of input number `input`, as `op` gives it.
Tensor via(Op op, const Call& c, std::size_t input, const Tensor& first, const Tensor& second) {
  return apply_window(op, c.inputs[input].shape(), {beside(first, c.out.device()), second},
                      c.attributes.as<WindowAxes>());
}

constexpr std::array kWindowRules{
    bilinear(Op::conv,
             [](const Call& c, const Tensor& d, std::size_t i) {
               return i == 0 ? via(Op::conv_input, c, i, d, conj(c.y)) : via(Op::conv_weight, c, i, conj(c.x), d);
             }),
    bilinear(Op::conv_input,
             [](const Call& c, const Tensor& d, std::size_t i) {
               return i == 0 ? via(Op::conv, c, i, d, conj(c.y)) : via(Op::conv_weight, c, i, d, conj(c.x));
             }),
    bilinear(Op::conv_weight,
             [](const Call& c, const Tensor& d, std::size_t i) {
               return i == 0 ? via(Op::conv_input, c, i, conj(c.y), d) : via(Op::conv, c, i, conj(c.x), d);
             }),
    // The derivative of `max_pool` at x selects the elements that won in x. That is `pool_pick` with x as its keys,
    // whose transpose is `pool_spread`.
    linear(Op::max_pool,
           [](const Call& c, const Tensor& d, std::size_t) {
             return via(Op::pool_spread, c, 0, d, pool_keys(c.x, c.attributes.as<WindowAxes>()));
           }),
    linear(Op::pool_pick,
           [](const Call& c, const Tensor& d, std::size_t) { return via(Op::pool_spread, c, 0, d, c.y); }),
    linear(Op::pool_spread,
           [](const Call& c, const Tensor& d, std::size_t) { return via(Op::pool_pick, c, 0, d, c.y); }),
};

/// An axis of an operand, and the axis of the result that it becomes.
struct SharedAxis {
  int in_operand;
  int in_result;
};

/// The axis that an operand of a convolution shares with the result alone.
SharedAxis private_axis(Op op, std::size_t input) {
  if (op == Op::conv_weight) return {2, input == 0 ? 2 : 1};
  if (input == 0) return {0, 0};
  return {op == Op::conv ? 1 : 2, 2};
}

/// `x`, with its first axis merged into the axis `axis` of each example.
Tensor merged(const Tensor& x, int axis) {
  const Tensor moved = with_axis_moved(x, 0, axis);
  return reshape(moved, splice(moved.shape(), axis, 2, {moved.size(axis) * moved.size(axis + 1)}));
}

}  // namespace

std::span<const Rule> window_rules() { return kWindowRules; }

Tensor apply_window(Op op, const Shape& shape, std::initializer_list<Tensor> operands, const WindowAxes& window) {
  check_shape(name_of(op), shape);
  return apply(op, shape, operands.begin()->dtype(), operands, window);
}

Tensor pool_keys(const Tensor& x, const WindowAxes& window) {
  // Padding is -inf and the first of equal keys wins, so padding before the image would beat a real -inf. Raising the
  // keys to the lowest finite number prevents that. Padding after the image never wins.
  const bool is_padded = std::ranges::any_of(window, [](const WindowAxis& axis) { return axis.before > 0; });
  return is_padded ? maximum(without_gradient(x), -finfo(x.dtype()).max) : x;
}

Tensor batched_window(const Instruction& instruction, std::span<const Batched> operands, std::int64_t size) {
  const auto& [op, spec, ids, attributes] = instruction;
  std::vector<Tensor> inputs;
  int axis = 0;
  if (!is_convolution(op)) {
    for (const Batched& operand : operands) inputs.push_back(merged(operand.expanded(size), 0));
  } else if (operands[0].has_batch && operands[1].has_batch) {
    // Each example gets groups of its own.
    const bool gives_filter = op == Op::conv_weight;
    inputs = {merged(operands[0].tensor, 1), merged(operands[1].tensor, gives_filter ? 1 : 0)};
    axis = gives_filter ? 0 : 1;
  } else {
    const std::size_t input = operands[0].has_batch ? 0 : 1;
    const SharedAxis shared = private_axis(op, input);
    inputs = {operands[0].tensor, operands[1].tensor};
    inputs[input] = merged(inputs[input], shared.in_operand);
    axis = shared.in_result;
  }
  const Tensor all = apply(op, with_size(spec.shape, axis, size * spec.shape[axis]), spec.dtype, inputs, attributes);
  return with_axis_moved(reshape(all, splice(spec.shape, axis, 0, {size})), axis, 0);
}

}  // namespace weft::detail
