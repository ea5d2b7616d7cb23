#pragma once

#include <span>

#include "codegen/builder.hpp"
#include "ir/op.hpp"

namespace weft::detail {

/// Whether an element-wise op on floats is one of the formulas in codegen/maths, and so takes many lines.
bool has_formula(Op op);

/// Adds the lines that compute an element-wise op on floats, other than a cast, and returns the result.
LineId add_element(CodeBuilder& builder, Op op, std::span<const LineId> operands);

/// `tanh_slope`, where the same lines compute the tanh. It shares their exponential, and so needs no patch in the
/// tails.
LineId add_slope_beside_tanh(CodeBuilder& builder, LineId value, LineId x);

}  // namespace weft::detail
