#pragma once

// NumPy's format for one array, specified in numpy.lib.format: the magic string, two bytes of version, the header's
// length (2 bytes in version 1, then 4), the header, and the elements. The header is a Python literal:
//
//   {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }

#include "io/stored.hpp"

namespace weft::detail {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

/// The array of a file that starts with the magic string.
StoredTensor read_npy_header(const InputFile& file);

void write_npy(AtomicFile& file, const Tensor& array);

}  // namespace weft::detail
