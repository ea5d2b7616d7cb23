#include "ops/batching.hpp"

#include <algorithm>
#include <numeric>

#include "ops/building.hpp"
#include "ops/window.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// A shared matrix meets all of the examples in one product, so that its gradient needs no sum over the batch.
Tensor batched_matmul(const Batched& a, const Batched& b, Guard guard) {
  if (a.has_batch || a.tensor.rank() != 2) return guarded_matmul(a.tensor, b.tensor, guard);
  return transpose(guarded_matmul(transpose(b.tensor), transpose(a.tensor), swapped(guard)));
}

/// The examples take from a shared source as one long list of indices, for the same reason.
Tensor gather_from_shared(const Tensor& source, const Tensor& indices, int axis) {
  const Tensor beside_axis = with_axis_moved(indices, 0, axis);
  const Shape& apart = beside_axis.shape();
  const Shape joined = splice(apart, axis, 2, {apart[axis] * apart[axis + 1]});
  const Tensor taken = apply(Op::gather, {source, reshape(beside_axis, joined)}, OneAxis{axis});
  return with_axis_moved(reshape(taken, apart), axis, 0);
}

Attributes one_axis_later(Attributes attributes) {
  if (attributes.has<ReducedAxes>()) attributes.as<ReducedAxes>().axes <<= 1;
  if (attributes.has<SliceRange>()) ++attributes.as<SliceRange>().axis;
  if (attributes.has<OneAxis>()) ++attributes.as<OneAxis>().axis;
  return attributes;
}

}  // namespace

Tensor Batched::expanded(std::int64_t size) const {
  return has_batch ? tensor : broadcast_to(tensor, splice(tensor.shape(), 0, 0, {size}));
}

Tensor with_axis_moved(const Tensor& x, int from, int to) {
  if (from == to) return x;
  std::vector<int> order(x.rank());
  std::iota(order.begin(), order.end(), 0);
  order.erase(order.begin() + from);
  order.insert(order.begin() + to, from);
  return permute_dims(x, order);
}

Tensor with_example_rank(const Tensor& x, int rank) {
  Shape shape = x.shape();
  while (shape.rank() <= rank) shape = splice(shape, 1, 0, {1});
  return reshape(x, shape);
}

Batched apply_batched(const Instruction& instruction, std::span<const Batched> operands, std::int64_t size) {
  const auto& [op, spec, ids, attributes] = instruction;
  if (op == Op::composite) return operands[0];
  std::vector<Tensor> inputs;
  if (op == Op::iota || std::ranges::none_of(operands, &Batched::has_batch)) {
    for (const Batched& operand : operands) inputs.push_back(operand.tensor);
    return {apply(op, spec.shape, spec.dtype, inputs, attributes)};
  }
  if (op == Op::matmul) return {batched_matmul(operands[0], operands[1], attributes.as<Guard>()), true};
  if (kind_of(op) == OpKind::window) return {batched_window(instruction, operands, size), true};
  if (op == Op::gather && !operands[0].has_batch) {
    return {gather_from_shared(operands[0].tensor, operands[1].tensor, attributes.axis()), true};
  }
  if (op == Op::transpose) {
    std::vector<int> order{0};
    for (int axis = 0; axis < spec.shape.rank(); ++axis) order.push_back(attributes.as<AxisOrder>().order[axis] + 1);
    return {permute_dims(operands[0].tensor, order), true};
  }

  for (const Batched& operand : operands) {
    if (kind_of(op) != OpKind::elementwise && op != Op::broadcast) {
      inputs.push_back(operand.expanded(size));
    } else {
      inputs.push_back(operand.has_batch ? with_example_rank(operand.tensor, spec.shape.rank()) : operand.tensor);
    }
  }
  return {apply(op, splice(spec.shape, 0, 0, {size}), spec.dtype, inputs, one_axis_later(attributes)), true};
}

}  // namespace weft::detail
