#pragma once

// NumPy's format for one array, specified in numpy.lib.format: the magic string, two bytes of version, the header's
// length (2 bytes in version 1, then 4), the header, and the elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Returns the next `count` bytes of a file, or throws. `what` names those bytes in the message.
using NextBytes = std::function<std::string(std::string_view what, std::uint64_t count)>;

/// Reads the magic string, the version and the header. The caller must set the result's `read`.
StoredTensor read_npy_header(const NextBytes& next);
StoredTensor read_npy(const std::shared_ptr<const InputFile>& file);

/// The bytes before the elements: the magic string, the version and the header.
std::string npy_header(const Spec& spec);

}  // namespace weft::detail
