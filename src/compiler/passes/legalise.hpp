#pragma once

#include "ir/program.hpp"

namespace weft::detail {

/// Whether every value, in loops too, has a dtype that kernels compute in.
bool is_native(const Program& program);

/// Rewrites arithmetic on half types and complex numbers, which kernels only move, into arithmetic on floats. What is
/// left to convert them is a cast between a half type and float32, `real`, `imag` and `make_complex`.
///
/// Every op on a half type still rounds its result, so a value is the same whether or not it passes through memory.
/// The result has unused instructions, for `simplify` to drop.
Program legalise(const Program& program);

}  // namespace weft::detail
