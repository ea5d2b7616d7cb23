#include "weft/linalg/factor.hpp"

#include "core/fail.hpp"
#include "linalg/matrices.hpp"
#include "linalg/systems.hpp"
#include "ops/building.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/transform/custom.hpp"

namespace weft::linalg {

namespace {

using detail::adjoint;
using detail::call_kernel;
using detail::Guard;
using detail::guarded_matmul;
using detail::Triangle;

/// U^-1 x, for a cotangent x.
Tensor under(const Tensor& upper, const Tensor& x) {
  return detail::solve_within(Triangle::upper, upper, x, detail::RightSide::cotangent);
}

/// x U^-H, likewise.
Tensor over_adjoint(const Tensor& x, const Tensor& upper) { return adjoint(under(upper, adjoint(x))); }

/// The lower triangle, with its diagonal halved.
Tensor lower_half(const Tensor& x) { return (tril(x) + tril(x, -1)) * 0.5; }

/// The cotangent is L^-H lower_half(L^H dL) L^-1.
Tensor cholesky_of_hermitian(const Tensor& a) {
  const auto forward = [](const Tensor& matrix) {
    const Tensor lower = call_kernel("linalg::cholesky", detail::factor_cholesky, {matrix}, {matrix.spec()})[0];
    return std::pair{lower, lower};
  };
  const auto backward = [](const Tensor& lower, const Tensor& dl) {
    const Tensor upper = adjoint(lower);
    return over_adjoint(under(upper, lower_half(guarded_matmul(upper, dl, Guard::second))), upper);
  };
  return tril(custom_vjp(forward, detail::OwnRule{backward})(a));
}

/// The cotangent is (dQ + Q (M + M^H)) R^-H, where M is lower_half(R dR^H - dQ^H Q).
QrResult qr_of_tall(const Tensor& a, std::int64_t width) {
  const auto forward = [width](const Tensor& matrix) {
    const Spec q{detail::with_matrices(matrix, matrix.shape()[-2], width), matrix.dtype()};
    const Spec r{detail::with_matrices(matrix, width, matrix.shape()[-1]), matrix.dtype()};
    const std::vector<Tensor> factors = call_kernel("linalg::qr", detail::factor_qr, {matrix}, {q, r});
    return std::pair{QrResult{factors[0], factors[1]}, QrResult{factors[0], factors[1]}};
  };
  const auto backward = [](const QrResult& factors, const QrResult& cotangents) {
    const auto& [q, r] = factors;
    const auto& [dq, dr] = cotangents;
    if (r.shape()[-2] != r.shape()[-1]) {
      detail::fail(
          "linalg::qr: a complete Q is not unique for the shape {}, so it has no derivative. Use QrMode::reduced.",
          r.shape());
    }
    const Tensor m =
        lower_half(guarded_matmul(r, adjoint(dr), Guard::second) - guarded_matmul(adjoint(dq), q, Guard::first));
    return over_adjoint(dq + guarded_matmul(q, m + adjoint(m), Guard::second), r);
  };
  const auto [q, r] = custom_vjp(forward, detail::OwnRule{backward})(a);
  return {q, triu(r)};
}

}  // namespace

Tensor cholesky(const Tensor& a, CholeskyOptions options) {
  detail::require_square("linalg::cholesky", a);
  if (detail::has_digits_to_keep(a))
    return detail::by_default(cholesky(detail::promoted(a, DType::f64), options), DType::f32);
  const DType dtype = detail::linalg_dtype(a.dtype());
  const Tensor half = detail::for_kernels(a, dtype) * 0.5;
  const Tensor lower = cholesky_of_hermitian(half + adjoint(half)).to(dtype);
  return options.upper ? adjoint(lower) : lower;
}

QrResult qr(const Tensor& a, QrOptions options) {
  if (a.rank() < 2) detail::fail("linalg::qr: the shape {} needs at least two axes.", a.shape());
  const DType dtype = detail::linalg_dtype(a.dtype());
  if (detail::has_digits_to_keep(a)) {
    const auto [q, r] = qr(detail::promoted(a, DType::f64), options);
    return {detail::by_default(q, dtype), detail::by_default(r, dtype)};
  }
  const Tensor matrix = detail::for_kernels(a, dtype);
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t columns = a.shape()[-1];
  auto [q, r] =
      qr_of_tall(slice(matrix, -1, 0, rows), options.mode == QrMode::complete ? rows : std::min(rows, columns));
  // In a wide matrix, the leading square decides Q.
  if (columns > rows) r = concat({r, matmul(adjoint(q), slice(matrix, -1, rows, columns))}, -1);
  return {q.to(dtype), r.to(dtype)};
}

}  // namespace weft::linalg
