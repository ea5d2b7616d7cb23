// Contractions and linear algebra.

#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

OpCase summation(const char* name, const char* equation, std::vector<OpInput> operands) {
  return {name, [equation](In in) { return einsum(equation, in); }, std::move(operands)};
}

Rows contractions() {
  return {
      {"vecdot", [](In in) { return vecdot(in[0], in[1]); }, {kMatrix, kRow}},
      {"vecdot_first", [](In in) { return vecdot(in[0], in[1], 0); }, {kMatrix, kColumn}},
      {"tensordot", [](In in) { return tensordot(in[0], in[1]); }, {kCube, {{kBatch, 4, 3}}}},
      {"tensordot_outer", [](In in) { return tensordot(in[0], in[1], 0); }, {kMatrix, kRow}},
      {"tensordot_axes", [](In in) { return tensordot(in[0], in[1], {-1, 0}, {0, 2}); }, {kCube, {{4, 3, 2}}}},
      unary(
          "diagonal", [](const Tensor& x) { return linalg::diagonal(x, 1); }, kCube),
      unary(
          "trace", [](const Tensor& x) { return linalg::trace(x, -1); }, kCube),
      of_two("outer", linalg::outer, {{kBatch}}, kRow),
      {"cross", [](In in) { return linalg::cross(in[0], in[1]); }, {{{kBatch, 3}}, {{3}}}},
      {"cross_first", [](In in) { return linalg::cross(in[0], in[1], 0); }, {{{3, kBatch}}, {{3, 1}}}},
      summation("einsum_product", "bij,bjk->bik", {{{kBatch, 2, 4}}, {{kBatch, 4, 3}}}),
      summation("einsum_implicit", "kj,Bk", {{{4, 2}}, {{kBatch, 4}}}),
      summation("einsum_dots", "bi,bi->b", {{{kBatch, 4}}, {{kBatch, 4}}}),
      summation("einsum_outer", "i,j->ji", {{{kBatch}}, {{4}}}),
      summation("einsum_trace", "bii", {{{kBatch, 3, 3}}}),
      summation("einsum_diagonals", "ibij,jj->jbi", {{{2, kBatch, 2, 3}}, {{3, 3}}}),
      summation("einsum_ellipsis", "...ij, j... -> i...", {{{kBatch, 1, 2, 4}}, {{4, 3}}}),
      summation("einsum_ellipsis_implicit", "i...j,j", {{{2, kBatch, 4}}, {{4}}}),
      summation("einsum_broadcast", "bi,bi->i", {{{kBatch, 4}}, {{1, 4}}}),
      summation("einsum_chain", "bi,jk,ij,kl->lb", {{{kBatch, 2}}, {{3, 2}}, {{2, 3}}, {{2, 4}}}),
      summation("einsum_scalar", ",bi->", {kScalar, {{kBatch, 4}}}),
  };
}

/// `x` with a large diagonal: far from singular, and with a positive definite symmetric part.
Tensor dominant(const Tensor& x) { return x + 9 * eye(x.size(-2), x.size(-1), {.dtype = x.dtype()}).to(x.device()); }

/// Far from singular, but only once its rows are reordered.
Tensor scrambled(const Tensor& x) { return roll(dominant(x), 1, -2); }

/// Two results as one, since a row has one.
Tensor both(const Tensor& first, const Tensor& second) {
  return concat({reshape(first, {first.size()}), reshape(second, {second.size()})});
}

const OpInput kSquare{{4, 4}};
const OpInput kSquares{{kBatch, 4, 4}};

OpCase general(const char* name, const OpInput& a, const OpInput& b) {
  return {name, [](In in) { return linalg::solve(scrambled(in[0]), in[1]); }, {a, b}};
}

OpCase triangular(const char* name, linalg::TriangularOptions options) {
  return {
      name, [=](In in) { return linalg::solve_triangular(dominant(in[0]) / 9, in[1], options); }, {kSquares, {{4, 2}}}};
}

OpCase power(const char* name, std::int64_t exponent) {
  return {name, [=](In in) { return linalg::matrix_power(scrambled(in[0]) / 9, exponent); }, {kSquares}};
}

Rows systems() {
  return {
      general("solve", kSquares, {{kBatch, 4, 2}}),
      general("solve_vector", kSquares, kRow),
      general("solve_shared", kSquare, {{kBatch, 4, 2}}),
      general("solve_broadcast", {{2, 1, 3, 3}}, {{kBatch, 3, 1}}),
      triangular("solve_lower", {}),
      triangular("solve_upper", {.upper = true}),
      triangular("solve_unitriangular", {.unitriangular = true}),
      {"inv", [](In in) { return linalg::inv(scrambled(in[0])); }, {kSquares}},
      power("matrix_power", 5),
      power("matrix_power_negative", -2),
  };
}

OpCase qr(const char* name, const OpInput& a, linalg::QrOptions options = {}) {
  const auto factors = [=](In in) {
    const auto [q, r] = linalg::qr(dominant(in[0]), options);
    return both(q, r);
  };
  return {name, factors, {a}};
}

OpCase det(const char* name, std::int64_t size) {
  return {name, [](In in) { return linalg::det(scrambled(in[0]) / 9); }, {{{kBatch, size, size}}}};
}

Rows factors() {
  const auto slogdet = [](In in) {
    const auto [sign, logabsdet] = linalg::slogdet(scrambled(in[0]));
    return both(sign, logabsdet);
  };
  return {
      {"cholesky", [](In in) { return linalg::cholesky(dominant(in[0])); }, {kSquares}},
      {"cholesky_upper", [](In in) { return linalg::cholesky(dominant(in[0]), {.upper = true}); }, {kSquare}},
      qr("qr_tall", {{kBatch, 4, 3}}),
      qr("qr_wide", {{kBatch, 2, 4}}),
      qr("qr_complete", kSquares, {.mode = linalg::QrMode::complete}),
      {"slogdet", slogdet, {kSquares}},
      det("det_1", 1),
      det("det_2", 2),
      det("det_3", 3),
      det("det", 4),
  };
}

}  // namespace

Rows linalg_rows() { return joined({contractions(), systems(), factors()}); }

}  // namespace weft::test::rows
