#pragma once

// A Region runs tile by tile, as a short program of precompiled TileLoops. A tile is small enough that what one
// TileLoop writes is still in the L1 cache when the next reads it.

#include <array>
#include <cstdint>

namespace weft::detail::cpu {

/// One value's part of the current tile.
struct TileView {
  std::intptr_t address;
  std::int64_t row_stride;  // in bytes

  template <class T>
  T* row(std::int64_t index) const {
    return reinterpret_cast<T*>(address + index * row_stride);
  }
};

struct TileLoop;
using LoopFunction = void (*)(const TileLoop& loop, const TileView* views, std::int64_t rows, std::int64_t columns);

/// One pass over a tile. Unless its function says otherwise, the elements of each row are contiguous.
struct TileLoop {
  enum class Extent : std::uint8_t {
    tile,
    flat,     // the rows follow each other in every view, so the tile is one long row
    reduced,  // one row, with an element per row of the tile
  };

  LoopFunction run = nullptr;
  Extent extent = Extent::tile;
  int out = 0;
  std::array<int, 3> in{};
  std::array<std::int64_t, 2> parameters{};
};

}  // namespace weft::detail::cpu
