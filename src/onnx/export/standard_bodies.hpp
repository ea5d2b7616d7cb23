#pragma once

#include "onnx/export/builder.hpp"

namespace weft::detail::onnx {

/// Whether one of Weft's ops or composites is written as a local function.
bool has_standard_body(std::string_view name);

/// Calls that function for `dtype`, and adds it to the file if it is new. Its name ends in `version`, or else the
/// dtype.
std::string call_own(Builder& builder, std::string_view name, DType dtype, Names inputs, std::string version = "");

}  // namespace weft::detail::onnx
