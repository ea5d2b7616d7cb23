#pragma once

// Each primitive states its derivative once, in ordinary ops. So a derivative can be differentiated again, traced and
// compiled like any other code.
//
// A complex number counts as a pair of reals. So a transpose is taken in the inner product Re(conj(a) b), which makes
// it conjugate every factor, and a gradient is d/dRe + i d/dIm. A complex op with partials must be holomorphic.

#include "tensor/node.hpp"

namespace weft::detail {

/// One application of a primitive.
struct Call {
  std::span<const Tensor> inputs;
  const Tensor& x;  // the first input
  const Tensor& y;  // the last input
  const Tensor& out;
  const Attributes& attributes;
};

struct Rule {
  /// The derivative of each element of the result in the elements of one input that it came from.
  using Partial = Tensor (*)(const Call& call);
  /// The transpose of an op that is linear in input number `input`.
  using Transpose = Tensor (*)(const Call& call, const Tensor& dy, std::size_t input);

  Op op;
  std::array<Partial, 2> partials{};
  Transpose transpose = nullptr;
  bool is_bilinear = false;
};

// The families.

/// Element-wise ops, and reductions whose result is a function of each element alone to first order.
constexpr Rule elementwise(Op op, Rule::Partial first, Rule::Partial second = nullptr) { return {op, {first, second}}; }
/// Linear in all of its floating inputs at once. An element-wise op's broadcasting is undone for it.
constexpr Rule linear(Op op, Rule::Transpose transpose) { return {op, {}, transpose}; }
/// Linear in each input while the other is held.
constexpr Rule bilinear(Op op, Rule::Transpose transpose) { return {op, {}, transpose, true}; }

// One table per file of ops. An op in none of them has no derivative.
std::span<const Rule> elementwise_rules();
std::span<const Rule> complex_rules();
std::span<const Rule> math_rules();
std::span<const Rule> manipulation_rules();
std::span<const Rule> indexing_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> matmul_rules();
std::span<const Rule> window_rules();

constexpr bool is_differentiable(DType dtype) { return is_inexact(dtype); }

/// Whether `op` has a derivative in its input number `input`.
bool has_rule(Op op, std::size_t input);

/// The part of an input's cotangent that comes from the cotangent `dy` of `out`. The input must have a rule.
/// `is_alone` says that no other input gets a cotangent.
Tensor pull_back(const Tensor& out, std::size_t input, const Tensor& dy, bool is_alone = false);

/// The tangent of `out`, given one per input. Those that are undefined are zero, and the others must have a rule.
Tensor push_forward(const Tensor& out, std::span<const Tensor> tangents);

/// The transpose of broadcasting from `shape`.
Tensor sum_to(const Tensor& x, const Shape& shape);

}  // namespace weft::detail
