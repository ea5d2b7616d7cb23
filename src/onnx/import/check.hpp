#pragma once

#include "onnx/import/frame.hpp"

namespace weft::detail::onnx {

/// Throws one error that lists all that Weft does not support. Also throws if a value is used before it is made, or if
/// the calls of local functions would never end. Otherwise it fills in each node's `last_uses`.
void check_file(File& file, const Functions& functions);

}  // namespace weft::detail::onnx
