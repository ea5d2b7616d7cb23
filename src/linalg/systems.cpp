// For x = A^-1 b, the cotangents are db = A^-H dx and dA = -db x^H. These rules are for reverse mode, since a rule for
// forward mode would solve for the tangent, and transposing that would need the rule that is being derived.

#include "linalg/systems.hpp"

#include "linalg/matrices.hpp"
#include "ops/building.hpp"
#include "ops/rules.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/transform/custom.hpp"

namespace weft::detail {

namespace {

Tensor substitute(Triangle triangle, const Tensor& a, const Tensor& b, RightSide side) {
  auto kernel = triangle == Triangle::lower ? substitute_lower : substitute_upper;
  if (side == RightSide::cotangent)
    kernel = triangle == Triangle::lower ? substitute_lower_guarded : substitute_upper_guarded;
  return call_kernel("linalg::solve_triangular", kernel, {a, b}, {b.spec()})[0];
}

Tensor substitute(const Lu& lu, const Tensor& b, bool of_adjoint, RightSide side) {
  const auto reorder = [&](Op op, const Tensor& x) {
    return apply(op, x.shape(), x.dtype(), {x, broadcast_to(lu.rows, x.shape())}, OneAxis{x.rank() - 2});
  };
  const auto through = [side](const Tensor& lower, const Tensor& upper, const Tensor& x) {
    return substitute(Triangle::upper, upper, substitute(Triangle::lower, lower, x, side), side);
  };
  return of_adjoint ? reorder(Op::scatter_add, through(adjoint(lu.upper), adjoint(lu.lower), b))
                    : through(lu.lower, lu.upper, reorder(Op::gather, b));
}

Tensor matrix_cotangent(const Tensor& db, const Tensor& x, RightSide side) {
  return guarded_matmul(-db, adjoint(x), guard_of(true, side == RightSide::cotangent));
}

}  // namespace

Tensor solve_within(Triangle triangle, const Tensor& a, const Tensor& b, RightSide side) {
  const auto forward = [triangle, side](const Tensor& matrix, const Tensor& given) {
    const Tensor x = substitute(triangle, matrix, given, side);
    return std::pair{x, std::tuple{matrix, x}};
  };
  const auto backward = [triangle, side](const auto& saved, const Tensor& dx) {
    const auto& [matrix, x] = saved;
    const Triangle other = triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
    const Tensor db = solve_within(other, adjoint(matrix), dx, RightSide::cotangent);
    return std::tuple{sum_to(matrix_cotangent(db, x, side), matrix.shape()), db};
  };
  return custom_vjp(forward, OwnRule{backward})(a, b);
}

Lu Lu::of(const Tensor& a) {
  const Spec rows{with_matrices(a, a.shape().back(), 1), DType::i64};
  const Spec sign{with_matrices(a, 1, 1), a.dtype()};
  const std::vector<Tensor> parts = call_kernel("linalg::lu", factor_lu, {a}, {a.spec(), a.spec(), rows, sign});
  return {parts[0], parts[1], parts[2], squeeze(parts[3], {-2, -1})};
}

Tensor solve_factored(const Tensor& a, const Lu& lu, const Tensor& b, bool of_adjoint, RightSide side) {
  const auto forward = [&](const Tensor& matrix, const Tensor& given) {
    const Tensor x = substitute(lu, given, of_adjoint, side);
    return std::pair{x, std::tuple{matrix, lu, x}};
  };
  const auto backward = [of_adjoint, side](const auto& saved, const Tensor& dx) {
    const auto& [matrix, factors, x] = saved;
    const Tensor db = solve_factored(matrix, factors, dx, !of_adjoint, RightSide::cotangent);
    const Tensor da = matrix_cotangent(db, x, side);
    return std::tuple{sum_to(of_adjoint ? adjoint(da) : da, matrix.shape()), db};
  };
  return custom_vjp(forward, OwnRule{backward})(a, b);
}

}  // namespace weft::detail
