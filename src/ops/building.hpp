#pragma once

// Pieces that several ops and losses are built from, and that users do not call.

#include "tensor/promotion.hpp"
#include "weft/ops/operand.hpp"

namespace weft::detail {

/// The position of each element in row-major order, on the device of `like`. It costs no memory in a compiled kernel.
Tensor iota(const Shape& shape, DType dtype, const Tensor& like);

/// `value`, which is int64, where `holds`. Otherwise the op or the compiled function throws.
Tensor required(const Tensor& holds, const Tensor& value, Check check);

/// The int64 `values`, which must lie in [low, high). Those that are negative get `high` added. If one is out of
/// range, the op or the compiled function throws `message`, a literal in which {0} is the value and {1} is `high`.
Tensor require_in_range(const Tensor& values, std::int64_t low, std::int64_t high, const char* message);

/// A C++ number as a tensor of rank 0, in the dtype that it would have in `where` beside `x`.
Tensor number_beside(std::string_view caller, const Operand& number, const Tensor& x);

/// `x`, or `x` in the default dtype if it is neither floating nor complex.
inline Tensor as_floating(const Tensor& x) { return is_inexact(x.dtype()) ? x : by_default(x, default_dtype()); }

/// The exact values `x` in `dtype`, or else in the default one.
inline Tensor in_dtype(const Tensor& x, std::optional<DType> dtype) {
  return dtype ? x.to(*dtype) : by_default(x, default_dtype());
}

/// `x`, or `x` as float32 if it has a half type.
inline Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? x.to(DType::f32) : x; }

/// `formula(as_floating(x))`. For a half type it runs in float32, so that only its result is rounded or can overflow.
Tensor rounded_once(const Tensor& x, const auto& formula) {
  return is_half(x.dtype()) ? formula(widened(x)).to(x.dtype()) : formula(as_floating(x));
}

/// `accurate`, with the derivatives of `rough`, which is the same function but for rounding or range. Compiled code
/// computes only as much of `rough` as those need.
Tensor refined(const Tensor& rough, const Tensor& accurate);

/// `x` to the power 1 / `degree`, as a norm ends. That has no slope at 0, and the convention is 0 at every order.
Tensor norm_root(const Tensor& x, double degree);

/// `matmul` of operands with one dtype and at least two axes.
Tensor guarded_matmul(const Tensor& a, const Tensor& b, Guard guard);

/// The same values, as a constant to every derivative.
Tensor without_gradient(const Tensor& x);

}  // namespace weft::detail
