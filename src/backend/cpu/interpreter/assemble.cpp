// Turns operations into TileLoops. Temporaries share scratch memory by lifetime.

#include <algorithm>
#include <map>

#include "backend/cpu/interpreter/tile_code.hpp"

namespace weft::detail::cpu {

namespace {

class Assembler {
 public:
  Assembler(TileCode code, TileProgram& program)
      : code_(std::move(code)), program_(program), uses_left_(code_.places.size()), view_of_(code_.places.size(), -1) {}

  void run() {
    const std::vector<Operation>& operations = code_.operations;
    for (const Operation& operation : operations) {
      for (const int place : operation.in) ++uses_left_[place];
    }
    for (const Operation& operation : operations) add_loop(operation);

    // The TileViews come first in the scratch memory, and only now is their number known.
    const std::int64_t view_bytes = round_up(std::ssize(program_.origins) * std::int64_t{sizeof(TileView)}, 64);
    for (Origin& origin : program_.origins) {
      if (origin.slot == Origin::kScratch) origin.offset += view_bytes;
    }
    for (Totals& totals : program_.totals) totals.offset += view_bytes;
    program_.scratch_bytes += view_bytes;
  }

 private:
  /// Temporaries of one kind can stand in for each other.
  using Kind = std::pair<bool, std::int64_t>;
  Kind kind_of(int place) const { return {code_.places[place].reduced, size_of(code_.places[place].dtype)}; }

  int add_view(const Origin& origin, const Strides& outer_steps = {}) {
    program_.origins.push_back(origin);
    for (int axis = 0; axis < program_.outer_rank; ++axis) {
      program_.outer_steps.push_back(outer_steps.empty() ? 0 : outer_steps[axis]);
    }
    return static_cast<int>(program_.origins.size()) - 1;
  }

  int view(int index) {
    const Place& place = code_.places[index];
    int& view = view_of_[index];
    if (view >= 0) return view;
    if (place.origin) return view = add_view(*place.origin, place.outer_steps);

    if (std::vector<int>& spare = spare_views_[kind_of(index)]; !spare.empty()) {
      view = spare.back();
      spare.pop_back();
      return view;
    }
    const std::int64_t row_bytes = size_of(place.dtype) * (place.reduced ? 1 : program_.tile.columns);
    view = add_view({Origin::kScratch, program_.scratch_bytes, row_bytes});
    program_.scratch_bytes += round_up(row_bytes * program_.tile.rows, 64);
    return view;
  }

  void release_operands(const Operation& operation) {
    for (const int place : operation.in) {
      if (--uses_left_[place] == 0 && !code_.places[place].origin && view_of_[place] >= 0) {
        spare_views_[kind_of(place)].push_back(view_of_[place]);
      }
    }
  }

  /// Gives the last TileLoop a place to work on, and keeps it flat only if that place is.
  int use(int index) {
    const int used = view(index);
    const Place& place = code_.places[index];
    const std::int64_t row_bytes = place.reduced ? 0 : place.stride * program_.tile.columns;
    TileLoop& loop = program_.loops.back();
    if (loop.extent == TileLoop::Extent::flat && program_.origins[used].row_stride != row_bytes)
      loop.extent = TileLoop::Extent::tile;
    return used;
  }

  void add_loop(const Operation& operation) {
    using enum TileLoop::Extent;
    // In the last tile of a row that is cut into several, the rows of the temporaries do not follow each other.
    const bool may_be_flat = operation.is_map && program_.has_whole_rows;
    TileLoop& loop =
        program_.loops.emplace_back(TileLoop{.run = operation.function,
                                             .extent = operation.reduced ? reduced : (may_be_flat ? flat : tile),
                                             .parameters = operation.parameters});
    for (std::size_t index = 0; index < operation.in.size(); ++index) loop.in[index] = use(operation.in[index]);
    // A map may write over its operand. Others may still need it.
    if (operation.is_map) release_operands(operation);
    loop.out = use(operation.out);
    if (!operation.is_map) release_operands(operation);
  }

  TileCode code_;
  TileProgram& program_;
  std::vector<int> uses_left_;  // per place
  std::vector<int> view_of_;    // per place
  std::map<Kind, std::vector<int>> spare_views_;
};

}  // namespace

void assemble(TileCode code, TileProgram& program) { Assembler(std::move(code), program).run(); }

}  // namespace weft::detail::cpu
