#pragma once

// Hugging Face's form of a large model: safetensors files, and beside them an index that says which has each tensor.
//
//   {"metadata": {"total_size": 24}, "weight_map": {"0.weight": "model-00001-of-00002.safetensors", ...}}

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kIndexEnding = ".index.json";

bool looks_like_index(std::string_view start);

Contents read_shards(const std::string& path, const InputFile& index);

/// Writes the shards under unused names, then replaces the index, which switches to the new set atomically, and then
/// removes the old shards.
void write_shards(const std::string& path, const NamedTensors& tensors, const io::SaveOptions& options);

}  // namespace weft::detail
