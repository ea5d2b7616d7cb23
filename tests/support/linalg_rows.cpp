// Contractions and linear algebra.

#include "support/op_rows.hpp"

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

}  // namespace

Rows linalg_rows() { return contractions(); }

}  // namespace weft::test::rows
