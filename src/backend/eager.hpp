#pragma once

#include <span>

#include "core/array.hpp"
#include "core/op.hpp"

namespace weft::detail {

/// Runs one primitive on `result.device`. Filled operands may be on the CPU.
Array compute(Op op, const Spec& result, std::span<const Array* const> operands, const Attributes& attributes);

/// `array` itself if it is contiguous, and otherwise a copy.
Array contiguous(const Array& array);

/// A contiguous copy with a buffer of its own.
Array copy_of(const Array& array);

/// `array` itself if it is on `device`, and otherwise a copy there.
Array transfer(const Array& array, Device device);

}  // namespace weft::detail
