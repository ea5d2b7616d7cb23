#pragma once

// Decides how each of a Plan's kernels runs: as one generated routine, as two, or through the vendor's library.

#include <limits>

#include "backend/gpu/generator/routine.hpp"

namespace weft::detail::gpu {

/// A row-major matrix, or the transpose of one, for each member of a batch. Strides count elements.
struct LibraryMatrix {
  bool transposed;
  std::int64_t pitch;
  std::int64_t batch_stride;
};

/// c = a b, by cuBLAS or CLBlast. Every size fits an int.
struct LibraryProduct {
  DType dtype;  // of a and b. For a half type, c is float32.
  std::int64_t batch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
  LibraryMatrix a;
  LibraryMatrix b;
  LibraryMatrix c;

  /// The elements from the first of a, b or c to just past its last.
  std::int64_t span(int operand) const;
};

/// A product on a, b and c, or a convolution on x, w and y whose padding is the same at both ends.
struct LibraryCall {
  std::variant<LibraryProduct, SlidingWindow> task;
  std::array<Location, 3> buffers;
};

/// What a driver's libraries do besides products in float32 and float64.
struct Libraries {
  bool multiply_halves = false;
  bool convolve = false;
  /// How many elements into its buffer a product's operand may reach.
  std::int64_t reach = std::numeric_limits<std::int64_t>::max();
};

using Work = std::variant<Routine, LibraryCall>;

/// Memory beside the arena.
struct Scratch {
  /// Holds partial sums, each in a place of its own.
  int partials_slot;
  /// Holds one library product at a time, until its epilogue has run.
  int product_slot;
  std::int64_t partials_bytes = 0;
  std::int64_t product_bytes = 0;
};

/// Each part needs the results of the one before.
std::vector<Work> work_for(const Kernel& kernel, const CodeOptions& options, Libraries libraries, Scratch& scratch);

}  // namespace weft::detail::gpu
