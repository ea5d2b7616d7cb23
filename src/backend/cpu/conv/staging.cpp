#include "backend/cpu/conv/staging.hpp"

#include <algorithm>
#include <numeric>

#include "backend/cpu/runtime/kernel.hpp"

namespace weft::detail::cpu {

namespace {

using std::int64_t;

/// The rows of the image that a tile of some height sees, counted from that of its first tap.
struct StagedRows {
  StagedRows(const WindowAxis& axis, int64_t height) : first_of_tap(axis.size) {
    // Taps this far apart see rows that are a whole number of strides apart, and so can share them.
    const int period = axis.stride / std::gcd(axis.stride, axis.dilation);
    for (int phase = 0; phase < std::min(period, axis.size); ++phase) {
      for (int64_t tap = phase; tap < axis.size; tap += period) {
        const int64_t first = tap * axis.dilation;
        const int64_t shared = tap > phase && rows.back() >= first ? (rows.back() - first) / axis.stride + 1 : 0;
        first_of_tap[tap] = std::ssize(rows) - shared;
        for (int64_t row = shared; row < height; ++row) rows.push_back(first + row * axis.stride);
      }
    }
  }

  std::vector<int64_t> rows;
  std::vector<int64_t> first_of_tap;
};

/// The steps of `stride` that it takes from `start` to reach `bound`, and at most `limit`.
int64_t steps_to(int64_t bound, int64_t start, int64_t stride, int64_t limit) {
  return std::min(ceil_div(std::max<int64_t>(bound - start, 0), stride), limit);
}

}  // namespace

Staging::Staging(const SlidingWindow& sliding, int64_t positions, int64_t lanes) {
  const WindowAxis deep = sliding.window[0];
  const WindowAxis down = sliding.window[1];
  const WindowAxis across = sliding.window[2];
  const Shape& image = sliding.image;
  const Shape& response = sliding.response;

  const int64_t width = even_block(response[-1], positions, lanes);
  const int64_t height =
      width < response[-1] ? 1 : even_block(response[-2], std::max<int64_t>(positions / width, 1), 1);
  const StagedRows staged(down, height);
  const int64_t copy_size = round_up(std::ssize(staged.rows) * width, lanes);
  const int64_t copies = int64_t{deep.size} * across.size;
  channel_size = copies * copy_size;

  for (int64_t layer = 0; layer < deep.size; ++layer) {
    for (const int64_t row : staged.first_of_tap) {
      for (int64_t tap = 0; tap < across.size; ++tap) {
        offsets.push_back((layer * across.size + tap) * copy_size + row * width);
      }
    }
  }

  const auto add_tile = [&](int64_t layer, int64_t top, int64_t left) {
    StagedTile& tile =
        tiles.emplace_back(StagedTile{(layer * response[-2] + top) * response[-1] + left,
                                      std::min(height, response[-2] - top) * std::min(width, response[-1] - left)});
    for (int64_t copy = 0; copy < copies; ++copy) {
      const int64_t z = layer * deep.stride + copy / across.size * deep.dilation - deep.before;
      const int64_t x = left * across.stride + copy % across.size * across.dilation - across.before;
      const int64_t begin = steps_to(0, x, across.stride, width);
      const int64_t count = steps_to(image[-1], x, across.stride, width) - begin;
      for (int64_t row = 0; row < std::ssize(staged.rows); ++row) {
        const int64_t y = top * down.stride + staged.rows[row] - down.before;
        const bool is_inside = z >= 0 && z < image[-3] && y >= 0 && y < image[-2] && count > 0;
        tile.has_padding = tile.has_padding || !is_inside || count < width;
        if (!is_inside) continue;
        tile.runs.push_back({(z * image[-2] + y) * image[-1] + x + begin * across.stride,
                             copy * copy_size + row * width + begin, count});
      }
    }
  };
  for (int64_t layer = 0; layer < response[-3]; ++layer) {
    for (int64_t top = 0; top < response[-2]; top += height) {
      for (int64_t left = 0; left < response[-1]; left += width) add_tile(layer, top, left);
    }
  }
}

StagedTile unfolding(const SlidingWindow& sliding, int64_t first, int64_t count, int64_t width, int64_t panel_size) {
  const auto& [deep, down, across] = sliding.window;
  const Shape& image = sliding.image;
  const Shape positions = splice(sliding.response, 1, 2, {});
  StagedTile tile{first, count};
  for (int64_t tap = 0; tap < sliding.taps(); ++tap) {
    for (int64_t column = 0, length = 0; column < count; column += length) {
      std::array<int64_t, 4> at;
      unravel(first + column, positions, 4, at.data());
      length = std::min({count - column, positions[3] - at[3], width - column % width});
      const int64_t z = at[1] * deep.stride + tap / across.size / down.size * deep.dilation - deep.before;
      const int64_t y = at[2] * down.stride + tap / across.size % down.size * down.dilation - down.before;
      const int64_t x = at[3] * across.stride + tap % across.size * across.dilation - across.before;
      const int64_t begin = steps_to(0, x, across.stride, length);
      const int64_t end = steps_to(image[-1], x, across.stride, length);
      if (z < 0 || z >= image[-3] || y < 0 || y >= image[-2] || end <= begin) continue;
      const int64_t row = (at[0] * image[1] * image[2] * image[-3] + z) * image[-2] + y;
      tile.runs.push_back({row * image[-1] + x + begin * across.stride,
                           column / width * panel_size + tap * width + column % width + begin, end - begin});
    }
  }
  return tile;
}

}  // namespace weft::detail::cpu
