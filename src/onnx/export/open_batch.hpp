#pragma once

// A Program has fixed shapes. To leave the batch open, a function is written for three lengths of it. The files then
// differ only in some numbers, each of which becomes a formula in the length: two of the files give it, and the third
// checks it.

#include "onnx/export/builder.hpp"

namespace weft::detail::onnx {

using Batches = std::array<std::int64_t, 3>;

/// Rewrites the first file, whose Export is `shared`. Throws if they differ in any other way.
void open_batch(std::array<File, 3>& files, const Batches& batches, Export& shared);

}  // namespace weft::detail::onnx
