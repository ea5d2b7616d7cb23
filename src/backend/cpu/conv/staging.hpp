#pragma once
// How the window kernels see an image.
//
// The response is cut into tiles of whole rows. For a tile, each channel of the image is *staged*: its rows are copied
// once for each tap on the last axis, shifted by that tap, thinned by the stride, and padded. After that, what any tap
// sees at position p of the tile is at `offsets[tap] + p`. So the kernels run over plain vectors, whatever the stride,
// dilation and padding, and write the response in its own layout. Taps that differ only in their row share one copy,
// so a 5 x 5 window takes five times the image's room, and not 25 times.

#include <span>
#include <vector>

#include "codegen/plan.hpp"

namespace weft::detail::cpu {

/// A stretch of one row, in elements from the start of a channel.
struct RowCopy {
  std::int64_t image;
  std::int64_t staged;
  std::int64_t count;
};

struct StagedTile {
  /// Its positions in one channel of the response.
  std::int64_t first;
  std::int64_t count;
  std::vector<RowCopy> runs{};
  /// Whether the runs leave anything out that a tap sees.
  bool has_padding = false;
};

struct Staging {
  /// A tile has about `positions` positions, or one row's worth if a row is shorter.
  Staging(const SlidingWindow& sliding, std::int64_t positions, std::int64_t lanes);

  std::vector<StagedTile> tiles;
  /// Per tap of one channel, in the filter's order.
  std::vector<std::int64_t> offsets;
  /// The elements of one staged channel.
  std::int64_t channel_size = 0;
};

/// Stages `count` of the positions of all examples, from `first` on, with a row for every tap. Rows are cut into panels
/// of `width` positions, which lie `panel_size` apart. The caller clears the padding.
StagedTile unfolding(const SlidingWindow& sliding, std::int64_t first, std::int64_t count, std::int64_t width,
                     std::int64_t panel_size);

}  // namespace weft::detail::cpu
