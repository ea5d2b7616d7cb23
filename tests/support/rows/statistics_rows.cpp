// Ops that summarise, accumulate or order the elements along an axis.

#include <cmath>

#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

OpCase norm(const char* name, double ord) {
  return {name, [ord](In in) { return linalg::norm(in[0], -1, {.ord = ord}); }, {kMatrix}};
}

Rows summaries() {
  return {
      unary("prod", prod, {{kBatch, 2}, {0.9, 1.1}}),
      reduce("prod_outer", prod, {0, -1}, {.keepdims = true}, {{2, kBatch, 7}, {-1.5, 1.5}}),
      reduce("prod_integers", prod, 1, {}, kIntegerMatrix),
      unary("count_nonzero", count_nonzero, kIntegerMatrix),
      reduce("count_nonzero_first", count_nonzero, 0, {}, kMatrixMask),
      {"add_all", [](In in) { return add_all({in[0], in[1], in[0], in[2], in[1]}); }, {kMatrix, kRow, kColumn}},
      unary("var", var),
      unary(
          "var_unbiased", [](const Tensor& x) { return var(x, {0, 2}, {.correction = 1, .keepdims = true}); }, kCube),
      unary("std", weft::std),
      unary("std_last", [](const Tensor& x) { return weft::std(x, -1, {.correction = 1.5}); }),
      unary("squared_norm", squared_norm),
      reduce("squared_norm_middle", squared_norm, 1),
      unary(
          "norm_except", [](const Tensor& x) { return norm_except(x, -1); }, kCube),
      unary("norm", linalg::norm),
      unary("vector_norm", linalg::vector_norm),
      norm("norm_0", 0),
      norm("norm_1", 1),
      norm("norm_fractional", 2.5),
      norm("norm_4", 4),
      norm("norm_negative", -1),
      norm("norm_largest", INFINITY),
      norm("norm_smallest", -INFINITY),
  };
}

Rows running() {
  constexpr CumulativeOptions kInitial{.include_initial = true};
  return {
      unary("cumulative_sum", cumulative_sum, {{kBatch}}),
      {"cumulative_sum_middle", [=](In in) { return cumulative_sum(in[0], 1, kInitial); }, {{{kBatch, 11, 2}}}},
      unary(
          "cumulative_sum_mask", [](const Tensor& x) { return cumulative_sum(x, 0); }, kMatrixMask),
      unary("cumulative_prod", cumulative_prod, {{kBatch}, {-1.5, 1.5}}),
      {"cumulative_prod_last", [=](In in) { return cumulative_prod(in[0], -1, kInitial); }, {{{kBatch, 6}}}},
      unary("diff", [](const Tensor& x) { return diff(x, 0); }),
      unary(
          "diff_mask", [](const Tensor& x) { return diff(x); }, kMatrixMask),
      {"diff_twice",
       [](In in) { return diff(in[0], -1, {.n = 2, .prepend = in[1], .append = in[1]}); },
       {kMatrix, kColumn}},
  };
}

Rows ordering() {
  const auto search = [](Side side) {
    // The steps may be 0, so values repeat.
    return [side](In in) { return searchsorted(cumulative_sum(in[0]) - 2, in[1], {.side = side}); };
  };
  const OpInput steps{{11}, {0, 2, DType::i64}};
  return {
      {"sort", [](In in) { return sort(in[0]); }, {kMatrix}},
      {"sort_descending", [](In in) { return sort(in[0], 0, {.descending = true}); }, {kCube}},
      {"sort_mask", [](In in) { return sort(in[0]); }, {kMatrixMask}},
      {"argsort", [](In in) { return argsort(in[0], 1); }, {kCube}},
      {"argsort_ties", [](In in) { return argsort(in[0], 0, {.descending = true}); }, {kIntegerMatrix}},
      {"searchsorted", search(Side::left), {steps, kIntegerMatrix}},
      {"searchsorted_right", search(Side::right), {steps, kIntegerMatrix}},
  };
}

}  // namespace

Rows statistics_rows() { return joined({summaries(), running(), ordering()}); }

}  // namespace weft::test::rows
