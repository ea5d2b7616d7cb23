#pragma once

// ONNX files, in both directions. A program that includes this links the target `weft::onnx`.

#include "weft/onnx/model.hpp"
#include "weft/onnx/save.hpp"
#include "weft/weft.hpp"
