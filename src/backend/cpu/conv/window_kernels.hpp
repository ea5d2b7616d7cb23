#pragma once
// The vector loops of convolution and pooling. Read staging.hpp first.

#include "backend/cpu/conv/staging.hpp"

namespace weft::detail::cpu {

/// Some channels of an image, and their room when staged. Sizes and strides here count elements.
struct Channels {
  std::byte* image;
  std::byte* staged;
  std::int64_t count;
  std::int64_t image_size;
  std::int64_t staged_size;
  /// The window's, on the last axis.
  std::int64_t stride;
};

/// A staged tile, and its positions in the first channel of a response.
struct Patch {
  std::byte* staged;
  std::byte* response;
  std::int64_t count;
};

/// A matrix with a row per channel of the response, and a column per tap.
struct Filter {
  std::byte* weights;
  std::int64_t rows;
  std::int64_t row_stride;
  std::span<const std::int64_t> offsets;
  /// From one channel of the response to the next.
  std::int64_t response_size;
};

/// Like a Patch, but for channels that each have a response of their own.
struct Pool {
  const std::byte* keys;
  std::byte* values;
  std::byte* response;
  std::int64_t count;
  std::span<const std::int64_t> offsets;
  std::int64_t channels;
  std::int64_t staged_size;
  std::int64_t response_size;
};

/// Pooling whose windows do not overlap, have no padding, and take neighbouring pairs on the last axis. It needs no
/// staging.
struct Pairs {
  const std::byte* keys;
  std::byte* values;
  std::byte* response;
  std::int64_t channels;
  std::int64_t image_size;
  /// Of a row of the response.
  std::int64_t width;
  /// Per row of the response: where its first window starts in the image.
  std::span<const std::int64_t> rows;
  /// Per pair in a window: its offset from that start.
  std::span<const std::int64_t> offsets;
};

using PairPool = void (*)(const Pairs& pairs);

/// These may read a vector's length past what is staged, and write it back unchanged.
struct WindowKernels {
  void (*stage)(const Channels& channels, const StagedTile& tile, double padding);
  /// The transpose of `stage`: adds to the image.
  void (*unstage)(const Channels& channels, const StagedTile& tile);

  /// response[row, p] = the sum over taps of weights[row, tap] staged[offsets[tap] + p].
  void (*respond)(const Filter& filter, const Patch& patch);
  /// Its transposes, which add to what is staged, and to the weights.
  void (*add_to_staged)(const Filter& filter, const Patch& patch);
  void (*add_to_weights)(const Filter& filter, std::span<const Patch> patches);

  /// The ops of these names. `pool_spread` adds to the staged values.
  void (*max_pool)(const Pool& pool);
  void (*pool_pick)(const Pool& pool);
  void (*pool_spread)(const Pool& pool);
  /// Null where a vector cannot hold a pair. `pool_spread` writes only the values that windows cover.
  PairPool (*pair_pool)(Op op);
};

}  // namespace weft::detail::cpu
