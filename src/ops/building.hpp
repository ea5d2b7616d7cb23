#pragma once

// Pieces that several ops and losses are built from, and that users do not call.

#include "tensor/node.hpp"

namespace weft::detail {

/// The position of each element in row-major order, on the device of `like`. It costs no memory in a compiled kernel.
Tensor iota(const Shape& shape, DType dtype, const Tensor& like);

/// The int64 `values`, which must lie in [low, high). Those that are negative get `high` added. If one is out of
/// range, the op or the compiled function throws `message`, a literal in which {0} is the value and {1} is `high`.
Tensor require_in_range(const Tensor& values, std::int64_t low, std::int64_t high, const char* message);

/// `x`, or `x` as float32 if it is neither floating nor complex.
inline Tensor as_floating(const Tensor& x) { return is_inexact(x.dtype()) ? x : x.to(DType::f32); }

/// `x`, or `x` as float32 if it has a half type.
inline Tensor widened(const Tensor& x) { return is_half(x.dtype()) ? x.to(DType::f32) : x; }

/// `formula(as_floating(x))`. For a half type it runs in float32, so that only its result is rounded or can overflow.
Tensor rounded_once(const Tensor& x, const auto& formula) {
  return is_half(x.dtype()) ? formula(widened(x)).to(x.dtype()) : formula(as_floating(x));
}

/// What to subtract from `x` before exponentiating, so that nothing overflows: its largest element over `axes` where
/// that is finite, and otherwise 0. It is a constant to derivatives.
Tensor exponent_shift(const Tensor& x, const Axes& axes);

/// The message of a `where` whose condition is a dropout mask, by which `compile` knows it.
inline constexpr char kDropoutMask[] = "dropout";  // NOLINT(modernize-avoid-c-arrays): it needs one address

/// The same values, as a constant to every derivative.
Tensor without_gradient(const Tensor& x);

}  // namespace weft::detail
