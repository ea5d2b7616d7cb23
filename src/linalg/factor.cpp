#include "weft/linalg/factor.hpp"

#include "core/fail.hpp"
#include "linalg/matrices.hpp"
#include "linalg/systems.hpp"
#include "weft/ops/complex.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/transform/custom.hpp"

namespace weft::linalg {

namespace {

using detail::adjoint;
using detail::call_kernel;
using detail::Lu;
using detail::solve_within;
using detail::Triangle;

/// x U^-H.
Tensor over_adjoint(const Tensor& x, const Tensor& upper) {
  return adjoint(solve_within(Triangle::upper, upper, adjoint(x)));
}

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
    return over_adjoint(solve_within(Triangle::upper, upper, lower_half(matmul(upper, dl))), upper);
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
    const Tensor m = lower_half(matmul(r, adjoint(dr)) - matmul(adjoint(dq), q));
    return over_adjoint(dq + matmul(q, m + adjoint(m)), r);
  };
  const auto [q, r] = custom_vjp(forward, detail::OwnRule{backward})(a);
  return {q, triu(r)};
}

/// a^-H times a factor for each matrix.
Tensor scaled_inverse_adjoint(const Tensor& a, const Lu& lu, const Tensor& factors) {
  const Tensor identities = broadcast_to(detail::identity_like(a), a.shape());
  return mul_or_zero(expand_dims(factors, {-2, -1}), detail::solve_factored(a, lu, identities, true));
}

/// Laplace's expansion along the first row.
Tensor expanded_determinant(const Tensor& a) {
  const auto at = [&](int row, int column) {
    return squeeze(slice(slice(a, -2, row, row + 1), -1, column, column + 1), {-2, -1});
  };
  const auto two_by_two = [&](int row, int left, int right) {
    return at(row, left) * at(row + 1, right) - at(row, right) * at(row + 1, left);
  };
  if (a.shape().back() == 1) return at(0, 0);
  if (a.shape().back() == 2) return two_by_two(0, 0, 1);
  return at(0, 0) * two_by_two(1, 1, 2) - at(0, 1) * two_by_two(1, 0, 2) + at(0, 2) * two_by_two(1, 0, 1);
}

Tensor factored_determinant(const Tensor& a) {
  const auto forward = [](const Tensor& matrix) {
    const Lu lu = Lu::of(matrix);
    const Tensor value = lu.sign * prod(diagonal(lu.upper), -1);
    return std::pair{value, std::tuple{matrix, lu, value}};
  };
  const auto backward = [](const auto& saved, const Tensor& dy) {
    const auto& [matrix, lu, value] = saved;
    // The determinant comes last, so that its 0 does not hide the NaN of a singular matrix.
    return scaled_inverse_adjoint(matrix, lu, dy) * expand_dims(conj(value), {-2, -1});
  };
  return custom_vjp(forward, detail::OwnRule{backward})(a);
}

}  // namespace

Tensor cholesky(const Tensor& a, CholeskyOptions options) {
  detail::require_square("linalg::cholesky", a);
  const DType dtype = detail::linalg_dtype(a.dtype());
  const Tensor half = detail::for_kernels(a, dtype) * 0.5;
  const Tensor lower = cholesky_of_hermitian(half + adjoint(half)).to(dtype);
  return options.upper ? adjoint(lower) : lower;
}

QrResult qr(const Tensor& a, QrOptions options) {
  if (a.rank() < 2) detail::fail("linalg::qr: the shape {} needs at least two axes.", a.shape());
  const DType dtype = detail::linalg_dtype(a.dtype());
  const Tensor matrix = detail::for_kernels(a, dtype);
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t columns = a.shape()[-1];
  auto [q, r] =
      qr_of_tall(slice(matrix, -1, 0, rows), options.mode == QrMode::complete ? rows : std::min(rows, columns));
  // In a wide matrix, the leading square decides Q.
  if (columns > rows) r = concat({r, matmul(adjoint(q), slice(matrix, -1, rows, columns))}, -1);
  return {q.to(dtype), r.to(dtype)};
}

SlogdetResult slogdet(const Tensor& a) {
  detail::require_square("linalg::slogdet", a);
  const DType dtype = detail::linalg_dtype(a.dtype());
  const Tensor converted = detail::for_kernels(a, dtype);
  const Lu lu = Lu::of(converted);
  const Tensor pivots = diagonal(lu.upper);
  // The logarithm of the determinant over its present sign. The imaginary part is 0, and its slope turns the sign.
  const auto forward = [&](const Tensor& matrix) {
    return std::pair{sum(log(abs(pivots)), -1).to(matrix.dtype()), std::tuple{matrix, lu}};
  };
  const auto backward = [](const auto& saved, const Tensor& dy) {
    return scaled_inverse_adjoint(std::get<0>(saved), std::get<1>(saved), dy);
  };
  const Tensor logarithm = custom_vjp(forward, detail::OwnRule{backward})(converted);
  Tensor unit = lu.sign * prod(sign(pivots), -1);
  if (is_complex(dtype)) unit *= exp(make_complex(0, imag(logarithm)));
  return {unit.to(dtype), real(logarithm).to(real_dtype(dtype))};
}

Tensor det(const Tensor& a) {
  detail::require_square("linalg::det", a);
  const DType dtype = detail::linalg_dtype(a.dtype());
  const Tensor matrix = detail::for_kernels(a, dtype);
  const std::int64_t size = a.shape().back();
  return (size >= 1 && size <= 3 ? expanded_determinant(matrix) : factored_determinant(matrix)).to(dtype);
}

}  // namespace weft::linalg
