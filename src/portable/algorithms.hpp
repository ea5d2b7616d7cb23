#pragma once

// Weft's routines again, as loops whose steps work on whole rows and columns. linalg/routines.hpp says what each
// gives. Those on matrices take one matrix, which is not empty.

#include "linalg/stacks.hpp"
#include "ops/arrangement/order.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "transform/leaves.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/control.hpp"

namespace weft::detail::portable {

inline constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();

/// The numbers of a matrix's rows, as a column, and of its columns, as a row.
inline Tensor down(const Tensor& a) { return iota({a.size(-2), 1}, DType::i64, a); }
inline Tensor across(const Tensor& a) { return iota({1, a.size(-1)}, DType::i64, a); }

/// The slices at some positions, which are not checked. It keeps the rank.
inline Tensor lines_at(const Tensor& a, int axis, const Tensor& positions) {
  const Shape shape = with_size(a.shape(), axis, positions.size());
  return apply(Op::gather, {a, broadcast_to(reshape(positions, reduced_shape(shape, ~axis_bit(axis))), shape)},
               OneAxis{axis});
}
inline Tensor rows_at(const Tensor& a, const Tensor& positions) { return lines_at(a, 0, positions); }
inline Tensor columns_at(const Tensor& a, const Tensor& positions) { return lines_at(a, 1, positions); }
/// As a row: from each column, the element in the row that `rows` names for it.
inline Tensor picked(const Tensor& a, const Tensor& rows) { return apply(Op::gather, {a, rows}, OneAxis{0}); }
inline Tensor diagonal_row(const Tensor& a) { return picked(a, across(a)); }
inline Tensor conjugate_transpose(const Tensor& a) { return conj(transpose(a)); }

// elimination.cpp
Tensor cholesky_factor(const Tensor& a);
Leaves lu_factors(const Tensor& a);
Leaves pivots(const Tensor& a);
Tensor solution(Substitution how, const Leaves& operands);
Tensor tridiagonal_solution(const Leaves& operands, RightSide side);

// orthogonal.cpp
Leaves qr_factors(const Tensor& a, std::int64_t width);
Leaves hermitian_eigenpairs(const Tensor& a);
Leaves eigenpairs(const Tensor& a);
/// `width` is the number of left vectors.
Leaves singular_triples(const Tensor& a, std::int64_t width);

// sequences.cpp. These work along the last axis of any tensor.
Tensor sorted_order(const Tensor& x, Order order);
/// Without a factor, also for the inverse.
Tensor fourier_sums(const Tensor& x, bool is_inverse);
/// All terms of a real signal's transform, from those up to the middle.
Tensor whole_spectrum(const Tensor& half, std::int64_t length);

}  // namespace weft::detail::portable
