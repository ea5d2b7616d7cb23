#pragma once

// Host functions on stacks of matrices. All operands and results have one rank, and an operand's leading axes of size 1
// broadcast.

#include <span>

#include "core/array.hpp"

namespace weft::detail {

using Arrays = std::span<const Array>;
using MatrixKernel = void (*)(Arrays operands, Arrays results);

/// A -> (L, U, a column of int64 row numbers, their permutation's sign), where L U is those rows of A.
void factor_lu(Arrays operands, Arrays results);
/// A -> L, from the lower triangle. All NaN unless A is positive definite.
void factor_cholesky(Arrays operands, Arrays results);
/// A -> (Q, R), as wide and as tall as the results are.
void factor_qr(Arrays operands, Arrays results);

/// (A, B) -> X, from one triangle of A. All NaN if the diagonal has a zero.
void substitute_lower(Arrays operands, Arrays results);
void substitute_upper(Arrays operands, Arrays results);
/// The same for a B that is a cotangent: a column of zeros gives zeros, whatever A holds.
void substitute_lower_guarded(Arrays operands, Arrays results);
void substitute_upper_guarded(Arrays operands, Arrays results);

/// A -> (int64 row numbers, column numbers, the pivots, the sign of both permutations), each as a column. With A's rows
/// and columns in that order, the pivots that are small come last.
void find_pivots(Arrays operands, Arrays results);

}  // namespace weft::detail
