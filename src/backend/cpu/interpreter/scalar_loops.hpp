#pragma once

// The TileLoops that are plain C++: everything on integers and bools, moving data, and the C library's functions.

#include "backend/cpu/interpreter/tile_loop.hpp"
#include "ir/op.hpp"

namespace weft::detail::cpu {

/// An element-wise op whose operands (for `where`, all but the first) have `dtype`.
LoopFunction scalar_map(Op op, DType dtype);
LoopFunction cast_loop(DType from, DType to);
LoopFunction mask_to_bool_loop(DType mask);
LoopFunction bool_to_mask_loop(DType mask);

/// parameters: the bytes between columns in the source, and in the destination.
LoopFunction copy_loop(DType dtype);
/// The view's "address" is the first position. parameters: the step between columns.
LoopFunction iota_loop(DType dtype);
/// in: the indices, the source. parameters: the source's bytes between columns, and per unit of index.
LoopFunction gather_loop(DType dtype, bool one_index_per_row);
/// in: the condition, the values, a Failure. parameters: the number of the check.
LoopFunction require_loop();

/// Writes an element per row, or per column, to the first row of `out`.
LoopFunction scalar_reduce_rows(Op op, DType dtype);
LoopFunction scalar_reduce_columns(Op op, DType dtype);

/// What partial results are combined in: float64 for float32 sums, whose error then does not grow with their length.
DType accumulator_dtype(Op op, DType dtype);
/// Combines elements of `dtype` into accumulators. parameters: the bytes between accumulators, which may be 0, and
/// whether only the first row counts.
LoopFunction accumulate_loop(Op op, DType dtype);

}  // namespace weft::detail::cpu
