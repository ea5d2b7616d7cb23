#pragma once

// What leaves Weft, as ONNX or as C, can call none of Weft's routines, and has no complex numbers.

#include "ir/program.hpp"
#include "weft/tensor/tensor.hpp"

namespace weft::detail::portable {

/// The same function in real ops and loops. A complex input or output becomes real, as by `in_pairs`.
Program lowered(const Program& program);

/// A complex tensor gets a last axis of 2 for its parts, so its memory is the same. Any other stays as it is.
Tensor in_pairs(const Tensor& x);
Spec in_pairs(const Spec& spec);

}  // namespace weft::detail::portable
