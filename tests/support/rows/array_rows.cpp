#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

Rows manipulation() {
  const OpInput positions{{kBatch, 5}, indices_into(4)};
  return {
      {"reshape", [](In in) { return reshape(in[0], {4, in[0].size(1), 2}); }, {kCube}},
      {"reshape_inferred", [](In in) { return reshape(in[0], {-1, 2}); }, {kMatrix}},
      unary("transpose", transpose, kCube),
      {"permute_dims", [](In in) { return permute_dims(in[0], {2, 0, 1}); }, {kCube}},
      unary("matrix_transpose", matrix_transpose, kCube),
      {"moveaxis", [](In in) { return moveaxis(in[0], {0, -1}, {-1, 1}); }, {kCube}},
      unary("flip", flip),
      {"flip_outer", [](In in) { return flip(in[0], {0, -1}); }, {kCube}},
      {"broadcast_arrays", [](In in) { return stack(broadcast_arrays(in)); }, {kColumn, kRow}},
      {"meshgrid", [](In in) { return stack(meshgrid(in)); }, {{{kBatch}}, kRow, {{2}}}},
      {"meshgrid_ij", [](In in) { return stack(meshgrid(in, {.indexing = Indexing::ij})); }, {{{kBatch}}, kRow}},
      {"expand_dims_twice", [](In in) { return expand_dims(in[0], {-1, 1}); }, {kMatrix}},
      {"broadcast_to", [](In in) { return broadcast_to(in[0], {2, in[0].size(0), 4}); }, {kColumn}},
      {"expand_dims", [](In in) { return expand_dims(in[0], -2); }, {kMatrix}},
      {"squeeze", [](In in) { return squeeze(in[0], 1); }, {kColumn}},
      {"slice", [](In in) { return slice(in[0], 1, 1, -1); }, {kMatrix}},
      {"slice_stepped", [](In in) { return slice(in[0], 1, 0, 1000, 2); }, {kCube}},
      {"slice_backwards", [](In in) { return slice(in[0], -1, 3, 0, -2); }, {kMatrix}},
      {"index", [](In in) { return in[0][-1]; }, {kCube}},
      {"concat", [](In in) { return concat({in[0], in[1], in[0]}, 1); }, {kMatrix, kColumn}},
      {"concat_rows", [](In in) { return concat(in); }, {kMatrix, kMatrix}},
      {"stack", [](In in) { return stack(in, 1); }, {kMatrix, kMatrix}},
      {"take", [](In in) { return take(in[0], in[1]); }, {{{4, 2}}, positions}},
      {"take_last", [](In in) { return take(in[0], in[1], -1); }, {kMatrix, {{5}, indices_into(4)}}},
      {"take_along_axis", [](In in) { return take_along_axis(in[0], in[1]); }, {kMatrix, positions}},
      {"take_along_axis_broadcast", [](In in) { return take_along_axis(in[0], in[1], 0); }, {{{4, 1}}, positions}},
  };
}

Rows reductions() {
  const ReduceOptions keep{.keepdims = true};
  return {
      unary("sum", sum),
      reduce("sum_middle", sum, 1),
      reduce("sum_outer", sum, {0, -1}, keep),
      unary("sum_mask", sum, kMatrixMask),
      reduce("sum_integers", sum, 0, {}, kIntegerMatrix),
      unary("mean", mean),
      reduce("mean_last", mean, -1, keep),
      unary("max", max),
      reduce("max_last", max, -1),
      reduce("max_leading", max, {0, 1}, keep),
      reduce("max_integers", max, 1, {}, kIntegerMatrix),
      unary("min", min),
      reduce("min_first", min, 0),
      unary("any", any, kMatrixMask),
      reduce("any_first", any, 0, {}, kMatrixMask),
      unary("all", all, kMatrixMask),
      reduce("all_first", all, 0, keep, kMatrixMask),
      unary("logsumexp", logsumexp),
      reduce("logsumexp_middle", logsumexp, 1, keep),
      unary("argmax", argmax),
      {"argmax_last", [](In in) { return argmax(in[0], -1); }, {kIntegerMatrix}},
      unary("argmin", argmin),
      {"argmin_first", [=](In in) { return argmin(in[0], 0, keep); }, {kMatrix}},
  };
}

Rows products() {
  const OpInput weight{{2, 4}};
  return {
      of_two("matmul", matmul, kMatrix, {{4, 2}}),
      of_two("matmul_over_batch", matmul, {{2, kBatch}}, kMatrix),
      of_two("matmul_dot", matmul, kRow, kRow),
      of_two("matmul_vector_left", matmul, kRow, {{kBatch, 4, 2}}),
      of_two("matmul_vector_right", matmul, kCube, kRow),
      of_two("matmul_batched", matmul, kCube, {{2, 4, 2}}),
      of_two("matmul_broadcast", matmul, {{kBatch, 1, 2, 2}}, {{2, 2, 1}}),
      of_two("linear", nn::linear, kMatrix, weight),
      {"linear_bias", [](In in) { return nn::linear(in[0], in[1], in[2]); }, {kCube, weight, {{2}}}},
  };
}

Rows activations_and_losses() {
  return {
      unary("identity", identity),
      unary("relu", relu),
      unary("leaky_relu", leaky_relu),
      unary("leaky_relu_slope", [](const Tensor& x) { return leaky_relu(x, 0.25); }),
      unary("elu", elu),
      unary("silu", silu),
      unary("gelu", gelu),
      unary("gelu_tanh", gelu_tanh),
      unary("softmax", softmax),
      unary("softmax_first", [](const Tensor& x) { return softmax(x, 0); }),
      unary("log_softmax", log_softmax),
      unary("log_softmax_first", [](const Tensor& x) { return log_softmax(x, 0); }),
      of_two("mse", nn::mse, kMatrix, kMatrix),
      of_two("cross_entropy", nn::cross_entropy, kMatrix, {{kBatch}, {0, 4, DType::i64}}),
      of_two("nll", nn::nll, kMatrix, {{kBatch}, {0, 4, DType::i64}}),
      of_two("cross_entropy_sequence", nn::cross_entropy, kCube, {{2, kBatch}, {0, 4, DType::u8}}),
      of_two("cross_entropy_dense", nn::cross_entropy, kMatrix, {{kBatch, 4}, {0, 0.5}}),
  };
}

Rows random_numbers() {
  Rows rows{
      {"split", [](In in) { return random::split(in[0], 5); }, {kKey}},
      {"fold_in",
       [](In in) { return random::fold_in(random::fold_in(in[0], 7), in[1]); },
       {kKey, {{}, indices_into(9)}}},
      {"bits", [](In in) { return random::bits(in[0], in[1].shape()); }, {kKey, kMatrix}},
      {"uniform", [](In in) { return in[1] * random::uniform(in[0], in[1].shape(), in[1].dtype()); }, {kKey, kMatrix}},
      {"normal", [](In in) { return in[1] * random::normal(in[0], in[1].shape(), in[1].dtype()); }, {kKey, kMatrix}},
      {"truncated_normal",
       [](In in) { return in[1] * random::truncated_normal(in[0], -1, 3, in[1].shape(), in[1].dtype()); },
       {kKey, kMatrix}},
      {"randint", [](In in) { return random::randint(in[0], in[1].shape(), -3, 100); }, {kKey, kMatrix}},
      {"randint_wide",
       [](In in) { return random::randint(in[0], in[1].shape(), -3, std::int64_t{3} << 60); },
       {kKey, kMatrix}},
      {"bernoulli", [](In in) { return random::bernoulli(in[0], 0.3, in[1].shape()); }, {kKey, kMatrix}},
      of_two("bernoulli_each", random::bernoulli, kKey, {{kBatch, 4}, {0, 1}}),
      {"categorical", [](In in) { return random::categorical(in[0], in[1]); }, {kKey, kMatrix}},
      {"permutation", [](In in) { return random::permutation(in[0], 7); }, {kKey}},
      {"permutation_of_rows", [](In in) { return random::permutation(in[0], in[1]); }, {kKey, kMatrix}},
  };
  for (OpCase& row : rows) row.in_pytorch = false;
  return rows;
}

}  // namespace

Rows array_rows() {
  return joined({manipulation(), reductions(), products(), activations_and_losses(), random_numbers()});
}

}  // namespace weft::test::rows
