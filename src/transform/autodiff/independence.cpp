#include "transform/autodiff/independence.hpp"

#include <bit>

#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "transform/autodiff/derivative.hpp"
#include "transform/batching/vmap.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

namespace {

/// Where a value has its examples: the element at position p, in row-major order, belongs to example p / stride %
/// count. No reshape changes that.
using ExampleStride = std::optional<std::int64_t>;

/// The same as an axis, and a stride along it.
struct ExampleAxis {
  int axis;
  std::int64_t stride;

  std::int64_t stride_in(const Shape& shape) const { return stride * splice(shape, 0, axis + 1, {}).elements(); }
};

std::optional<ExampleAxis> example_axis(const Shape& shape, std::int64_t stride, std::int64_t count) {
  for (int axis = 0; axis < shape.rank(); ++axis) {
    const std::int64_t inner = ExampleAxis{axis, 1}.stride_in(shape);
    if (inner > 0 && stride % inner == 0 && shape[axis] % (stride / inner * count) == 0)
      return ExampleAxis{axis, stride / inner};
  }
  return {};
}

/// The axis of an op's result that `axis` of one operand becomes, unless the op mixes or moves the positions on it.
std::optional<int> axis_after(const Node& node, std::size_t input, int axis) {
  const Attributes& attributes = node.attributes;
  const int rank = node.value.spec.shape.rank();
  const int operand_rank = node.inputs[input].rank();
  const auto unless = [&](bool is_mixed) { return is_mixed ? std::nullopt : std::optional(axis); };
  if (kind_of(node.op) == OpKind::elementwise || node.op == Op::broadcast) return axis + rank - operand_rank;
  if (kind_of(node.op) == OpKind::reduction) return unless(has_axis(attributes.as<ReducedAxes>().axes, axis));
  if (kind_of(node.op) == OpKind::window) return unless(axis != 0 || input != 0 || node.op == Op::conv_weight);
  switch (node.op) {
    case Op::transpose: {
      const auto& order = attributes.as<AxisOrder>().order;
      return static_cast<int>(std::ranges::find(order, axis) - order.begin());
    }
    case Op::slice:
    case Op::pad:
    case Op::concat:
    case Op::gather:
    case Op::put:
    case Op::scatter_add: return unless(axis == attributes.axis());
    case Op::matmul: return unless(axis == rank - (input == 0 ? 1 : 2));
    default: return {};
  }
}

ExampleStride stride_after(const Node& node, std::size_t input, std::int64_t stride, std::int64_t count) {
  if (node.op == Op::reshape || node.op == Op::identity || node.op == Op::barrier || node.op == Op::composite ||
      node.op == Op::transfer)
    return stride;
  const Shape& operand = node.inputs[input].shape();
  const std::optional<ExampleAxis> before = example_axis(operand, stride, count);
  const std::optional<int> axis = before ? axis_after(node, input, before->axis) : std::nullopt;
  if (!axis || node.value.spec.shape[*axis] != operand[before->axis]) return {};
  return ExampleAxis{*axis, before->stride}.stride_in(node.value.spec.shape);
}

bool ops_keep_examples_apart(const Scope& scope, const Leaves& outputs, std::int64_t count) {
  Subgraph graph = active_graph(scope, outputs);
  std::vector<ExampleStride> strides(graph.size());
  for (int position = 0; position < graph.size(); ++position) {
    const Node& node = node_of(graph[position]);
    if (is_variable(node, scope)) strides[position] = graph[position].size() / count;
    const std::span<const int> sources = graph.sources(position);
    for (std::size_t input = 0; input < sources.size(); ++input) {
      if (sources[input] < 0) continue;
      const ExampleStride before = strides[sources[input]];
      const ExampleStride after = before > 0 ? stride_after(node, input, *before, count) : std::nullopt;
      if (!after || after != strides[position].value_or(*after)) return false;
      strides[position] = after;
    }
  }
  for (std::size_t index = 0; index < outputs.size(); ++index) {
    if (const int root = graph.roots()[index]; root >= 0 && strides[root] != outputs[index].size() / count)
      return false;
  }
  return true;
}

/// Groups of examples, as bool[groups, count], such that for any two examples some group has only the first. Each
/// example is in half of the groups, and no two are in the same ones.
Tensor separating_groups(std::int64_t count) {
  for (int groups = 2;; ++groups) {
    std::vector<bool> members;
    for (std::uint64_t choice = 0; choice >> groups == 0; ++choice) {
      if (std::popcount(choice) != groups / 2) continue;
      for (int group = 0; group < groups; ++group) members.push_back((choice >> group & 1) != 0);
      if (std::ssize(members) == count * groups) return transpose(reshape(tensor(members), {count, groups}));
    }
  }
}

/// One value per example, to broadcast against `x`.
Tensor per_example(const Tensor& values, const Tensor& x) {
  return reshape(values, reduced_shape(x.shape(), ~all_axes(1)));
}

}  // namespace

Tensor check_independence(const Differentiation& call, const Leaves& outputs, Mode mode) {
  const Leaves& seeded = mode == Mode::forward ? call.variables() : outputs;
  const std::int64_t count = outputs.empty() || call.variables().empty() ? 0 : outputs[0].shape()[0];
  if (count < 2 || ops_keep_examples_apart(call.scope(), outputs, count)) return {};

  // Seeds on one group's examples must leave the derivatives of all others at zero.
  const auto leaks = [&](const Leaves& group) {
    Leaves seeds;
    for (const Tensor& x : seeded) {
      const Tensor uneven = 2 + sin(iota(x.shape(), DType::f32, x) * 2.4 + std::ssize(seeds));
      seeds.push_back(where(per_example(group[0], x), uneven, 0));
    }
    Tensor found = scalar(false);
    for (const Tensor& x : mode == Mode::forward ? call.jvp(outputs, seeds) : call.vjp(outputs, seeds)) {
      if (is_differentiable(x.dtype())) found = found || any(abs(x) > 0 && !per_example(group[0], x));
    }
    return Leaves{found};
  };
  const Tensor groups = separating_groups(count).to(common_device("batched_jacobian", seeded));
  const Tensor is_apart = !any(map_batch(leaks, {{groups, true}}, groups.shape()[0])[0]);
  const Check check{
      "batched_jacobian: the result for one example depends on another example, as it does with "
      "BatchNorm in training mode. Use nn::testmode, or jacobian for the whole matrix."};
  return apply(Op::require, {is_apart, ones({}, DType::i64)}, check) != 0;
}

}  // namespace weft::detail
