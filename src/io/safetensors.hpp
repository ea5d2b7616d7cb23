#pragma once

// The safetensors format: the header's length in 8 bytes, the header, and the tensors' elements with no gap or
// overlap. The header is JSON, and its offsets count from the first byte after it:
//
//   {"0.weight": {"dtype": "F32", "shape": [2, 3], "data_offsets": [0, 24]}, "__metadata__": {"format": "pt"}}

#include "io/stored.hpp"

namespace weft::detail {

/// Whether a file with these first bytes has JSON where a header belongs. The format has no magic string.
bool looks_like_safetensors(std::string_view start);

/// The tensors are in the header's order.
Contents read_safetensors(const std::shared_ptr<const InputFile>& file);

void write_safetensors(AtomicFile& file, const NamedTensors& tensors, const io::Metadata& metadata);

}  // namespace weft::detail
