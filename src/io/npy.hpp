#pragma once

// NumPy's format for one array, specified in numpy.lib.format: the magic string, two bytes of version, the header's
// length (2 bytes in version 1, then 4), the header, and the elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// Gives the next `count` bytes of a file, or throws, calling them `what`.
using NextBytes = std::function<std::string(std::string_view what, std::uint64_t count)>;

/// Reads all that comes before the elements. The result has no `read`.
StoredTensor read_npy_header(const NextBytes& next);
StoredTensor read_npy(const std::shared_ptr<const InputFile>& file);

/// All that comes before the elements.
std::string npy_header(const Spec& spec);

}  // namespace weft::detail
