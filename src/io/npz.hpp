#pragma once

// NumPy's format for several arrays: a zip archive of .npy files, each stored or deflated.

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kZipMagic = "PK\3\4";
/// The start of an archive without members.
inline constexpr std::string_view kEmptyZipMagic = "PK\5\6";

Contents read_npz(const std::string& path, const std::shared_ptr<const InputFile>& file);

/// The keys of `notes` start with "weft.". They come back as metadata.
void write_npz(AtomicFile& file, const NamedTensors& tensors, bool compress, const io::Metadata& notes);

}  // namespace weft::detail
