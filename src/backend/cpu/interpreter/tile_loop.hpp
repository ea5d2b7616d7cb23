#pragma once

// A Region runs tile by tile, as a short program of precompiled TileLoops. A tile is small enough that what one
// TileLoop writes is still in the L1 cache when the next reads it.

#include <array>
#include <cstdint>
#include <vector>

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

// A chain is a run of cheap float operations on an accumulator of several vectors, which stays in registers from
// link to link. Comparisons give masks: all ones or all zeros, as wide as the float.
//
// These take a second operand from a view: name, and the code that does the same with the operands swapped.
// clang-format off
#define WEFT_BINARY_LINKS(X)      \
  X(load, load)                   \
  X(add, add)                     \
  X(subtract, subtract_from)      \
  X(subtract_from, subtract)      \
  X(multiply, multiply)           \
  X(mul_or_zero, mul_or_zero)     \
  X(times_slope, slope_times)     \
  X(slope_times, times_slope)     \
  X(divide, divide_into)          \
  X(divide_into, divide)          \
  X(maximum, maximum)             \
  X(minimum, minimum)             \
  X(confine, confine_other)       \
  X(confine_other, confine)       \
  X(equal, equal)                 \
  X(not_equal, not_equal)         \
  X(less, greater)                \
  X(greater, less)                \
  X(less_equal, greater_equal)    \
  X(greater_equal, less_equal)    \
  X(bit_and, bit_and)             \
  X(bit_or, bit_or)               \
  X(bit_xor, bit_xor)
// clang-format on

/// Each binary code is followed by its twin, whose operand is one number per row.
enum class LinkCode : std::uint8_t {
#define WEFT_LINK_CODE(name, swapped) name, name##_scalar,
  WEFT_BINARY_LINKS(WEFT_LINK_CODE)
#undef WEFT_LINK_CODE
      store,
  square,
  sqrt,
  relu,
  // These add the product of two operands, so that the accumulator need not be stored meanwhile.
  add_multiply,
  add_multiply_scalar,
  add_mul_or_zero,
  add_mul_or_zero_scalar,
  add_times_slope,
  add_times_slope_scalar,
  // Only in a short chain.
  tanh,
  sigmoid,
};

struct Link {
  LinkCode code;
  int view;
  int first_factor = 0;  // the view that has vectors, where a link takes two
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
  std::vector<Link> links{};
};

}  // namespace weft::detail::cpu
