#pragma once

// A pad, or a concat of values that are in memory anyway, need not be stored. Its user can read each point from the
// *piece* that the point lies in.

#include "compiler/plan/dataflow.hpp"

namespace weft::detail {

struct Piece {
  /// Its layout is over the whole, although it is only valid from `begin` to below `end`.
  Use use;
  Shape begin;
  Shape end;
};
using Pieces = std::vector<Piece>;

inline Piece one_piece(const Use& use) { return {use, zero_strides(use.shape.rank()), use.shape}; }

/// Moves the pieces `by` positions along `axis`, and keeps what then lies from 0 to below `size`.
Pieces shifted(const Pieces& pieces, int axis, std::int64_t by, std::int64_t size);

/// The value that the pieces make up.
Value value_of(const Pieces& pieces, const Spec& spec);

}  // namespace weft::detail
