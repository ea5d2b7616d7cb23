#pragma once

// A Program has fixed shapes. To leave the batch open, a function is written for several lengths of it. The files then
// differ only in some numbers, each of which becomes a formula in the length: two of the files give it, and the others
// check it.

#include "onnx/export/builder.hpp"

namespace weft::detail::onnx {

struct Probe {
  std::int64_t batch;
  File file;
};

/// Empty if the files differ only in their constants' values and their sizes.
std::string first_difference(const File& a, const File& b);

/// Rewrites the first file, whose Export is `shared`. Throws if they differ in any other way.
void open_batch(std::vector<Probe>& probes, Export& shared);

}  // namespace weft::detail::onnx
