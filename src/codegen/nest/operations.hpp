#pragma once

// The element-wise ops on every dtype that generated code holds in registers.

#include "codegen/builder.hpp"
#include "ir/op.hpp"

namespace weft::detail {

/// Whether machine code can be generated for an op. `operand` is the dtype of its last operand.
bool can_generate(Op op, DType operand, DType result);
/// Whether that code calls a scalar function for each element.
bool needs_call(Op op);

/// A bool is a mask of either width, and this gives the narrow one.
CodeType code_type(DType dtype);
LineId add_scalar(CodeBuilder& builder, Scalar value, int lanes);
/// A mask, in the width of `type`.
LineId mask_for(CodeBuilder& builder, LineId mask, CodeType type);

/// The operands have equally many lanes.
LineId add_operation(CodeBuilder& builder, Op op, DType operand, DType result, std::span<const LineId> operands);
/// One step of a reduction.
LineId add_combination(CodeBuilder& builder, Op reduction, DType dtype, LineId a, LineId b);

}  // namespace weft::detail
