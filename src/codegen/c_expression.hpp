#pragma once

// C expressions for single elements of any dtype. They agree with the interpreter on overflow, saturation and NaN.

#include <span>
#include <string>

#include "ir/op.hpp"

namespace weft::detail::c {

std::string_view type_name(DType dtype);
std::string literal(Scalar value);

/// An element-wise op on variables. `operand` is the dtype of the last of them.
std::string expression(Op op, DType operand, DType result, std::span<const std::string> in);
/// One step of a reduction.
std::string combination(Op reduction, DType dtype, const std::string& a, const std::string& b);
/// a * b + c, rounded once.
std::string multiply_add(DType dtype, const std::string& a, const std::string& b, const std::string& c);

}  // namespace weft::detail::c
