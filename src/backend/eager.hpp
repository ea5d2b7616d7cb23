#pragma once

#include <span>

#include "core/array.hpp"
#include "ir/op.hpp"

namespace weft::detail {

/// Runs one primitive on the device of `result`, which has its Spec and gets the rest. Filled operands may be on the
/// CPU.
void compute(Op op, std::span<const Array* const> operands, const Attributes& attributes, Array& result);

/// The results of a compound op. A loop is compiled for the occasion.
std::vector<Array> compute_compound(Op op, std::span<const Array* const> operands, const Attributes& attributes);

/// `array` itself if it is contiguous, and otherwise a copy.
Array contiguous(const Array& array);

/// A contiguous copy with a buffer of its own.
Array copy_of(const Array& array);

/// `array` itself unless it is borrowed, and otherwise a copy. What it repeats is stored once.
Array owning(const Array& array);

/// Whether two arrays have the same Spec, and the same bits in each element.
bool same_elements(const Array& a, const Array& b);

/// Writes the elements to the host's memory in row-major order, as `dtype`. The two may overlap.
void copy_to_host(const Array& array, void* destination, DType dtype);

/// `array` itself if it is on `device`, and otherwise a copy there.
Array transfer(const Array& array, Device device);

/// Empties the calling thread's cache of single ops.
void forget_compiled_ops();

}  // namespace weft::detail
