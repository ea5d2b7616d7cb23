#pragma once

#include <span>

#include "core/array.hpp"
#include "ir/op.hpp"

namespace weft::detail::cpu {

/// Computes a small element-wise op on the CPU, if each operand is contiguous or filled. Otherwise it returns false.
/// `result` has its Spec, and gets the rest.
bool compute_directly(Op op, std::span<const Array* const> operands, Array& result);

}  // namespace weft::detail::cpu
