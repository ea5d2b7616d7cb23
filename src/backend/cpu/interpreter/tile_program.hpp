#pragma once

// A Region, translated into TileLoops. Its domain is read as [outer..., rows, columns], and a tile is a rectangle of
// rows and columns at one outer position.

#include <forward_list>

#include "backend/cpu/vector_kernels.hpp"
#include "codegen/plan.hpp"

namespace weft::detail::cpu {

struct TileShape {
  std::int64_t rows;
  std::int64_t columns;
};

/// Where a tile lies in the domain.
struct Tile {
  const std::int64_t* outer;
  std::int64_t row;
  std::int64_t column;
  TileShape shape;
};

/// What one task works with.
struct TaskMemory {
  /// The address of each of the Plan's slots. Before the first is that of the run's Failure.
  const std::intptr_t* slots;
  std::byte* scratch;
  /// In an epilogue, the product's tile. Its rows are as long as those of a whole tile.
  std::byte* product = nullptr;
};

/// How to find a TileView, given a tile.
struct Origin {
  static constexpr int kFailure = -1;
  static constexpr int kAbsolute = -2;
  static constexpr int kScratch = -3;
  static constexpr int kProduct = -4;

  int slot;
  std::int64_t offset = 0;
  std::int64_t row_stride = 0;
  // The bytes that the view moves by, per row and per column of the tile's position.
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;
};

/// A reduction over more than one tile. Each task combines its tiles into totals in its own scratch memory.
struct Totals {
  Op op;
  DType dtype;
  std::int64_t offset;
  std::int64_t count;
  Access result;
};

struct TileProgram {
  TileShape tile{};
  bool has_whole_rows = false;
  std::vector<TileLoop> loops;
  std::vector<Origin> origins;
  std::vector<std::int64_t> outer_steps;  // per origin, per outer axis
  int outer_rank = 0;
  std::vector<Totals> totals;
  std::int64_t scratch_bytes = 0;       // the TileViews come first
  std::forward_list<Scalar> constants;  // origins hold their addresses

  TileProgram() = default;
  TileProgram(TileProgram&&) = default;
  TileProgram& operator=(TileProgram&&) = default;

  void run(const TaskMemory& memory, const Tile& tile) const;
  /// The same for the domain's first tile, in less time.
  void run_first(const TaskMemory& memory) const { run_loops(place_first(memory), tile); }
  /// Writes the first tile's TileViews to the scratch memory.
  const TileView* place_first(const TaskMemory& memory) const;

 private:
  /// `move(origin)` gives the bytes by which the tile's position moves a TileView.
  const TileView* place(const TaskMemory& memory, const auto& move) const;
  void run_loops(const TileView* views, TileShape shape) const;
};

/// With leading axes of size 1, if it has fewer than two.
Region with_two_axes(Region region);

/// Whether a tile as wide as the domain is always run at its full width.
enum class Rows : std::uint8_t { stay_whole, may_be_cut };

/// The domain must have at least two axes. Reduced steps other than reductions need tiles of whole rows.
TileProgram translate(const Region& region, TileShape tile, const VectorKernels& kernels, Rows rows = Rows::stay_whole);

/// The rows and columns that a TileLoop is called with.
inline TileShape extent_of(const TileLoop& loop, TileShape tile) {
  if (loop.extent == TileLoop::Extent::tile) return tile;
  return {1, loop.extent == TileLoop::Extent::flat ? tile.rows * tile.columns : tile.rows};
}

inline const TileView* TileProgram::place(const TaskMemory& memory, const auto& move) const {
  auto* views = reinterpret_cast<TileView*>(memory.scratch);
  const std::array<std::intptr_t, 3> local{0, reinterpret_cast<std::intptr_t>(memory.scratch),
                                           reinterpret_cast<std::intptr_t>(memory.product)};
  TileView* view = views;
  for (const Origin& origin : origins) {
    const std::intptr_t base =
        origin.slot > Origin::kAbsolute ? memory.slots[origin.slot] : local[Origin::kAbsolute - origin.slot];
    *view++ = {base + origin.offset + move(origin), origin.row_stride};
  }
  return views;
}

inline const TileView* TileProgram::place_first(const TaskMemory& memory) const {
  return place(memory, [](const Origin&) { return 0; });
}

inline void TileProgram::run_loops(const TileView* views, TileShape shape) const {
  for (const TileLoop& loop : loops) {
    const auto [rows, columns] = extent_of(loop, shape);
    loop.run(loop, views, rows, columns);
  }
}

inline void TileProgram::run(const TaskMemory& memory, const Tile& at) const {
  const std::int64_t* outer_step = outer_steps.data();
  const auto move = [&](const Origin& origin) {
    std::int64_t bytes = at.row * origin.row_step + at.column * origin.column_step;
    for (int axis = 0; axis < outer_rank; ++axis) bytes += at.outer[axis] * *outer_step++;
    return bytes;
  };
  run_loops(place(memory, move), at.shape);
}

}  // namespace weft::detail::cpu
