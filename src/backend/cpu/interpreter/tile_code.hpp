#pragma once

// The form between a Region and its TileLoops: operations on places, before memory is assigned.

#include <optional>

#include "backend/cpu/interpreter/tile_program.hpp"

namespace weft::detail::cpu {

/// Where a value is during one tile.
struct Place {
  /// As it is stored. A mask holds a bool as a float of all ones or all zeros.
  DType dtype;
  bool is_mask = false;
  bool reduced = false;
  /// Empty for a temporary, which gets scratch memory.
  std::optional<Origin> origin{};
  Strides outer_steps{};
  /// The bytes between columns; or between rows, for a reduced value.
  std::int64_t stride = 0;
};

/// What becomes one TileLoop.
struct Operation {
  LoopFunction function = nullptr;
  int out = -1;
  std::vector<int> in{};
  std::array<std::int64_t, 2> parameters{};
  /// Whether it runs over the tile's rows as one row.
  bool reduced = false;
  /// Whether it treats every element alike, wherever the rows break.
  bool is_map = true;
};

struct TileCode {
  std::vector<Place> places;
  std::vector<Operation> operations;
};

/// Gives the temporaries their memory, from `program.scratch_bytes` on.
void assemble(TileCode code, TileProgram& program);

}  // namespace weft::detail::cpu
