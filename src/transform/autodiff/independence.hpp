#pragma once

// Whether a function treats each example of a batch alone, as `batched_jacobian` needs.

#include "weft/transform/jacobian.hpp"

namespace weft::detail {

/// An undefined Tensor if the ops show that no example's outputs depend on another's variables. Otherwise it tries,
/// and gives a true whose computation throws if some do. All of the tensors have the examples on their first axis.
Tensor check_independence(const Differentiation& call, const Leaves& outputs, Mode mode);

}  // namespace weft::detail
