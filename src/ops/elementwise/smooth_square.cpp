#include "ops/elementwise/smooth_square.hpp"

#include "backend/eager.hpp"
#include "ops/building.hpp"
#include "ops/elementwise/operands.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft::detail {

namespace {

/// How many ops may lie between a root and its square. It bounds the search that each recorded product makes.
constexpr int kReach = 6;

Tensor times(const Tensor& a, const Tensor& b) { return mul_or_zero(a, b); }

bool is_root(const Node& node) { return node.op == Op::sqrt || node.op == Op::abs || node.op == Op::hypot; }

/// How many of its first inputs an op is proportional to, element by element.
std::size_t factor_count(const Node& node) {
  if (node.op == Op::multiply) return 2;
  return node.op == Op::divide || node.op == Op::negative ? 1 : 0;
}

/// Whether an op only moves or converts the elements of its input.
bool passes_squares(const Node& node) {
  if (node.op == Op::cast) return is_floating(node.inputs[0].dtype()) && is_floating(node.value.spec.dtype);
  return node.op == Op::reshape || node.op == Op::transpose || node.op == Op::broadcast || node.op == Op::slice;
}

/// Whether `x` is a number other than 0.
bool is_offset(const Tensor& x) {
  const Node& node = node_of(x);
  return node.has_data() && node.value.is_filled_for_good() && node.value.first().as<bool>();
}

/// Whether two tensors come from the same ops on the same values, as far as `budget` nodes show it.
bool is_same_work(const Tensor& a, const Tensor& b, int& budget) {
  const Node& x = node_of(a);
  const Node& y = node_of(b);
  if (&x == &y) return true;
  if (--budget < 0 || x.op != y.op || x.value.spec != y.value.spec || x.attributes != y.attributes) return false;
  // Each variable is one of its own.
  if (x.op == Op::identity) return false;
  // Two views of the host's memory may be equal only for now.
  if (x.value.is_live() || y.value.is_live()) return is_same_memory(x.value, y.value);
  if (x.op == Op::input)
    return x.has_data() && y.has_data() && x.value.spec.device.is_cpu() && same_elements(x.value, y.value);
  return std::ranges::equal(x.inputs, y.inputs,
                            [&](const Tensor& p, const Tensor& q) { return is_same_work(p, q, budget); });
}

bool is_same_work(const Tensor& a, const Tensor& b) {
  int budget = 200;
  return is_same_work(a, b, budget);
}

bool has_root(const Tensor& x, int reach) {
  const Node& node = node_of(x);
  if (is_root(node)) return is_floating(x.dtype()) && node.scopes.any_open();
  // The length of a spring less its rest length, which may be 0.
  if (node.op == Op::subtract) return reach > 0 && !is_offset(node.inputs[1]) && has_root(node.inputs[0], reach - 1);
  const std::size_t count = passes_squares(node) ? 1 : factor_count(node);
  return reach > 0 && std::ranges::any_of(std::span(node.inputs).first(count),
                                          [&](const Tensor& input) { return has_root(input, reach - 1); });
}

/// The square of an `x` that `has_root`, without that root.
Tensor rootless_square(const Tensor& x, int reach) {
  const Node& node = node_of(x);
  const std::vector<Tensor>& in = node.inputs;
  if (node.op == Op::sqrt) return in[0];
  if (node.op == Op::abs) return times(in[0], in[0]);
  if (node.op == Op::hypot) return times(in[0], in[0]) + times(in[1], in[1]);
  const bool is_in_first = has_root(in[0], reach - 1);
  Tensor inner = rootless_square(in[is_in_first ? 0 : 1], reach - 1);
  if (node.op == Op::negative) return inner;
  if (node.op == Op::subtract) return where(in[1] == 0, inner + times(in[1], in[1] - 2 * in[0]), times(x, x));
  if (passes_squares(node)) return apply(node.op, x.shape(), x.dtype(), {inner}, node.attributes);
  const Tensor& other = in[is_in_first ? 1 : 0];
  return node.op == Op::divide ? inner / other / other : times(times(inner, other), other);
}

/// Whether `factor` is `x`, or one of the tensors that `x` is proportional to.
bool has_factor(const Tensor& x, const Tensor& factor, int reach) {
  const Node& node = node_of(x);
  if (is_same_work(x, factor)) return true;
  return reach > 0 && std::ranges::any_of(std::span(node.inputs).first(factor_count(node)),
                                          [&](const Tensor& input) { return has_factor(input, factor, reach - 1); });
}

/// x / factor, for an `x` that `has_factor`, with no division.
Tensor without_factor(const Tensor& x, const Tensor& factor, int reach) {
  const Node& node = node_of(x);
  if (is_same_work(x, factor)) return ones_like(x);
  std::vector<Tensor> inputs = node.inputs;
  Tensor& holder = inputs[has_factor(inputs[0], factor, reach - 1) ? 0 : 1];
  holder = without_factor(holder, factor, reach - 1);
  return apply(node.op, x.shape(), x.dtype(), inputs, node.attributes);
}

/// A factor of both that has a root, or null.
const Tensor* common_root(const Tensor& a, const Tensor& b, int reach) {
  if (!has_root(a, kReach)) return nullptr;
  if (has_factor(b, a, kReach)) return &a;
  const Node& node = node_of(a);
  for (const Tensor& input : std::span(node.inputs).first(reach > 0 ? factor_count(node) : 0)) {
    if (const Tensor* found = common_root(input, b, reach - 1)) return found;
  }
  return nullptr;
}

}  // namespace

Tensor smoothed_product(const Tensor& a, const Tensor& b, const Tensor& product) {
  const Tensor* root = has_root(b, kReach) ? common_root(a, b, kReach) : nullptr;
  if (root == nullptr) return product;
  const Tensor rest = times(without_factor(a, *root, kReach), without_factor(b, *root, kReach));
  return refined(where(*root == 0, times(rootless_square(*root, kReach), rest), product), product);
}

Tensor smoothed_power(const Tensor& base, int exponent, const Tensor& power) {
  if (!has_root(base, kReach)) return power;
  return refined(where(base == 0, arithmetic(Op::pow, rootless_square(base, kReach), exponent / 2), power), power);
}

}  // namespace weft::detail
