#include "weft/linalg/solve.hpp"

#include <functional>

#include "core/fail.hpp"
#include "linalg/matrices.hpp"
#include "linalg/systems.hpp"
#include "ops/building.hpp"
#include "tensor/placement.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/matrix.hpp"

namespace weft::linalg {

namespace {

using detail::splice;
using detail::Triangle;

/// Takes operands as systems.hpp describes them.
using Solver = std::function<Tensor(const Tensor& a, const Tensor& b)>;

Shape leading_axes(const Tensor& x) { return splice(x.shape(), x.rank() - 2, 2, {}); }

Tensor solve_matrices(std::string_view caller, const Solver& solver, const Tensor& a, const Tensor& b) {
  if (a.rank() == 2 && b.rank() > 2) {
    // One matrix meets all of the columns at once, so that its gradient needs no sum over the batch.
    const Tensor rows_first = moveaxis(b, -2, 0);
    const std::int64_t columns = leading_axes(b).elements() * b.shape().back();
    return moveaxis(reshape(solver(a, reshape(rows_first, {a.size(0), columns})), rows_first.shape()), 0, -2);
  }
  const Shape batch =
      detail::broadcast_shapes(fmt::format("{} (the leading axes)", caller), leading_axes(a), leading_axes(b));
  Shape aligned = a.shape();
  while (aligned.rank() < batch.rank() + 2) aligned = splice(aligned, 0, 0, {1});
  return solver(reshape(a, aligned), broadcast_to(b, splice(b.shape(), 0, b.rank() - 2, batch)));
}

Tensor solve_by(std::string_view caller, const Solver& solver, const Tensor& a, const Tensor& b) {
  detail::require_square(caller, a);
  if (b.rank() == 0 || b.shape()[b.rank() == 1 ? 0 : -2] != a.shape().back()) {
    detail::fail(
        "{0}: for the matrix shape {1}, the right-hand side must have shape [{2}] or [..., {2}, k], but has {3}. Give "
        "a batch of vectors a last axis with expand_dims.",
        caller, a.shape(), a.shape().back(), b.shape());
  }
  detail::common_device(caller, detail::placed_together({a, b}));
  const DType dtype = detail::linalg_dtype(result_type(a.dtype(), b.dtype()));
  if (detail::has_digits_to_keep(a) && detail::has_digits_to_keep(b)) {
    return detail::by_default(solve_by(caller, solver, detail::promoted(a, DType::f64), b), dtype);
  }
  const Tensor columns = detail::for_kernels(b.rank() == 1 ? expand_dims(b, 1) : b, dtype);
  const Tensor x = solve_matrices(caller, solver, detail::for_kernels(a, dtype), columns).to(dtype);
  return b.rank() == 1 ? squeeze(x, -1) : x;
}

Tensor by_elimination(const Tensor& a, const Tensor& b) {
  return detail::solve_factored(a, detail::Lu::of(a), b, false, detail::RightSide::value);
}

}  // namespace

Tensor solve(const Tensor& a, const Tensor& b) { return solve_by("linalg::solve", by_elimination, a, b); }

Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options) {
  const auto by_substitution = [options](const Tensor& matrix, const Tensor& columns) {
    const int skipped = options.unitriangular ? 1 : 0;
    Tensor triangle = options.upper ? triu(matrix, skipped) : tril(matrix, -skipped);
    if (options.unitriangular) triangle += detail::identity_like(matrix);
    return detail::solve_within(options.upper ? Triangle::upper : Triangle::lower, triangle, columns,
                                detail::RightSide::value);
  };
  return solve_by("linalg::solve_triangular", by_substitution, a, b);
}

Tensor inv(const Tensor& a) {
  detail::require_square("linalg::inv", a);
  return solve_by("linalg::inv", by_elimination, a, detail::identity_like(a).to(DType::boolean));
}

Tensor matrix_power(const Tensor& a, std::int64_t exponent) {
  detail::require_square("linalg::matrix_power", a);
  if (exponent == 0) return broadcast_to(detail::identity_like(a), a.shape());
  Tensor power = exponent < 0 ? inv(detail::widened(a)) : detail::widened(a);
  Tensor product;
  for (std::int64_t rest = exponent; rest != 0; rest /= 2) {
    if (rest != exponent) power = matmul(power, power);
    if (rest % 2 != 0) product = product.defined() ? matmul(product, power) : power;
  }
  return is_half(a.dtype()) ? product.to(a.dtype()) : product;
}

}  // namespace weft::linalg
