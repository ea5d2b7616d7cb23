#pragma once

// Whether a function treats each example of a batch alone, as `batched_jacobian` needs.

#include "weft/transform/jacobian.hpp"

namespace weft::detail {

/// Checks that no example's outputs depend on another example's variables. If the ops alone prove that, it returns an
/// undefined Tensor. Otherwise it tests with extra derivative passes, and returns a bool tensor that is true, and whose
/// computation throws if the test fails. All of the tensors have the examples on their first axis.
Tensor check_independence(const Differentiation& call, const Leaves& outputs, Mode mode);

}  // namespace weft::detail
