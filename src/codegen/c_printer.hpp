#pragma once

// Prints Code in the C that CUDA and OpenCL accept too. The short type names and the words in capitals come from a
// prelude for each language.

#include <span>
#include <string>

#include "ir/op.hpp"

namespace weft::detail::c {

/// It is exact.
std::string float_literal(float value);
std::string float_literal(double value);

/// An element-wise op on the float variables `in`. A formula is a call of the function that `formula_name` names.
std::string float_expression(Op op, DType dtype, std::span<const std::string> in);

std::string formula_name(Op op, DType dtype);
/// The definition of that function.
std::string formula_function(Op op, DType dtype);

}  // namespace weft::detail::c
