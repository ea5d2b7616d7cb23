#pragma once

// Float32 that nobody asked for must not leak into float64. `arange(4) * 0.1` is float32 only because some dtype had to
// be chosen. So such a tensor keeps a Recipe: the ops that made it from integers and C++ numbers. When it joins a
// float64 tensor, those ops run again in float64.

#include "tensor/node.hpp"

namespace weft::detail {

/// Whether `x` is float32 or complex64 only by default.
inline bool has_default_precision(const Tensor& x) { return node_of(x).recipe != nullptr; }

/// `x`, converted for an op whose other operands have decided on `dtype`.
Tensor promoted(const Tensor& x, DType dtype);

/// `x`, which is exact or has the default precision, converted to `dtype` because nothing else decides.
Tensor by_default(const Tensor& x, DType dtype);

/// A tensor filled with `value`, whose `dtype` nobody asked for.
Tensor filled_by_default(const Shape& shape, Scalar value, DType dtype);

/// The Recipe of an op's result. It is null unless all of the op's inexact inputs have one.
std::shared_ptr<const Recipe> recipe_for(Op op, const Spec& result, std::span<const Tensor> inputs,
                                         const Attributes& attributes);

}  // namespace weft::detail
