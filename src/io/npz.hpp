#pragma once

// NumPy's format for several arrays: a zip archive of .npy files, each stored or deflated.

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kZipMagic = "PK\3\4";
/// The start of an archive without members, which minizip does not open.
inline constexpr std::string_view kEmptyZipMagic = "PK\5\6";

Contents read_npz(const std::string& path, std::int64_t file_size);

void write_npz(AtomicFile& file, const NamedTensors& tensors, bool compress);

}  // namespace weft::detail
