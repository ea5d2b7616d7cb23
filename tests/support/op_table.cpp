#include "support/op_table.hpp"

#include <ostream>

#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;
using Rows = std::vector<OpCase>;

const OpInput kScalar{};
const OpInput kRow{{4}};
const OpInput kColumn{{kBatch, 1}};
const OpInput kMatrix{{kBatch, 4}};
const OpInput kCube{{2, kBatch, 4}};
const OpInput kPositiveRow{{4}, kPositive};
const OpInput kPositiveMatrix{{kBatch, 4}, kPositive};
const OpInput kRowMask{{4}, kMask};
const OpInput kMatrixMask{{kBatch, 4}, kMask};
// Few distinct values, so that there are ties.
const OpInput kIntegerRow{{4}, {-2, 3, DType::i32}};
const OpInput kIntegerMatrix{{kBatch, 4}, {-2, 3, DType::i32}};
const OpInput kKey{{}, {0, 1e9, DType::u64}};

OpCase unary(const char* name, Tensor (*op)(const Tensor&), const OpInput& x = kMatrix) {
  return {name, [op](In in) { return op(in[0]); }, {x}};
}

OpCase binary(const char* name, Tensor (*op)(const Operand&, const Operand&), const OpInput& a = kMatrix,
              const OpInput& b = kRow) {
  return {name, [op](In in) { return op(in[0], in[1]); }, {a, b}};
}

OpCase of_two(const char* name, Tensor (*op)(const Tensor&, const Tensor&), const OpInput& a, const OpInput& b) {
  return {name, [op](In in) { return op(in[0], in[1]); }, {a, b}};
}

OpCase reduce(const char* name, Tensor (*op)(const Tensor&, const Axes&, ReduceOptions), const Axes& axes,
              ReduceOptions options = {}, const OpInput& x = kCube) {
  return {name, [=](In in) { return op(in[0], axes, options); }, {x}};
}

Rows arithmetic() {
  return {
      binary("add", add),
      binary("add_outer", add, kColumn, kRow),
      binary("subtract", subtract),
      binary("subtract_from_scalar", subtract, kScalar, kMatrix),
      binary("multiply", multiply, kMatrix, kMatrix),
      binary("multiply_column", multiply, kCube, kColumn),
      binary("multiply_integers", multiply, kIntegerMatrix, kIntegerRow),
      binary("multiply_mixed", multiply, kMatrix, kIntegerRow),
      binary("divide", divide, kMatrix, kPositiveRow),
      binary("pow", pow, kPositiveMatrix),
      binary("maximum", maximum),
      binary("minimum", minimum),
      binary("mul_or_zero", mul_or_zero),
      unary("pow_numbers", [](const Tensor& x) { return pow(x, 3) + pow(x, 2) + pow(2, x); }),
      unary("operators", [](const Tensor& x) { return (1 - x) * 0.5 + -x / 4 + 2 / (x * x + 1); }),
      unary("negative", negative),
      unary("square", square),
      unary("abs", abs),
      unary("sign", sign),
      unary("sqrt", sqrt, kPositiveMatrix),
      unary("exp", exp),
      unary("expm1", expm1),
      unary("log", log, kPositiveMatrix),
      unary("log1p", log1p, kPositiveMatrix),
      unary("sin", sin),
      unary("cos", cos),
      unary("tanh", tanh),
      unary("erf", erf),
      unary("sigmoid", sigmoid),
      unary("softplus", softplus),
  };
}

Rows logic() {
  return {
      binary("equal", equal, kIntegerMatrix, kIntegerRow),
      binary("not_equal", not_equal, kIntegerMatrix, kIntegerRow),
      binary("less", less),
      binary("less_equal", less_equal, kIntegerMatrix, kIntegerRow),
      binary("greater", greater),
      binary("greater_equal", greater_equal, kIntegerMatrix, kIntegerRow),
      of_two("logical_and", logical_and, kMatrixMask, kRowMask),
      of_two("logical_or", logical_or, kMatrixMask, kRowMask),
      unary("logical_not", logical_not, kMatrixMask),
      unary("isnan", [](const Tensor& x) { return isnan(sqrt(x)); }),
      unary("isfinite", [](const Tensor& x) { return isfinite(1 / relu(x)); }),
      {"where", [](In in) { return where(in[0], in[1], in[2]); }, {kMatrixMask, kColumn, kRow}},
      unary("where_number", [](const Tensor& x) { return where(x > 0, x * x, 0.5); }),
  };
}

Rows conversions() {
  return {
      unary("to_float64", [](const Tensor& x) { return square(x.to(DType::f64)).to(x.dtype()); }),
      unary("to_int32", [](const Tensor& x) { return (x * 4).to(DType::i32); }),
      unary("filled", [](const Tensor& x) { return x * full_like(x, 3) + ones_like(x) - zeros_like(x); }),
      unary("arange", [](const Tensor& x) { return x * arange(4, x.dtype()).to(x.device()); }),
      {.name = "stop_gradient",
       .function = [](In in) { return in[0] * stop_gradient(in[0]); },
       .inputs = {kMatrix},
       .true_derivative = false},
  };
}

Rows manipulation() {
  const OpInput positions{{kBatch, 5}, indices_into(4)};
  return {
      {"reshape", [](In in) { return reshape(in[0], {4, in[0].size(1), 2}); }, {kCube}},
      {"reshape_inferred", [](In in) { return reshape(in[0], {-1, 2}); }, {kMatrix}},
      unary("transpose", transpose, kCube),
      {"permute_dims", [](In in) { return permute_dims(in[0], {2, 0, 1}); }, {kCube}},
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
  };
  for (OpCase& row : rows) row.in_pytorch = false;
  return rows;
}

}  // namespace

Tensors OpCase::make_inputs(DType dtype, std::int64_t batch, std::uint64_t seed) const {
  Tensors made;
  for (auto [shape, domain] : inputs) {
    std::ranges::replace(shape, kBatch, batch);
    made.push_back(sample(shape, dtype, seed * inputs.size() + made.size(), domain));
  }
  return made;
}

Tensors OpCase::value_and_gradients(const Tensors& arguments) const {
  Tensors results{function(arguments)};
  if (is_floating(results[0].dtype())) {
    const Tensors gradients = grad([this](In in) { return weighted_sum(function(in)); })(arguments);
    results.insert(results.end(), gradients.begin(), gradients.end());
  }
  return results;
}

std::ostream& operator<<(std::ostream& out, const OpCase& row) { return out << row.name; }

const std::vector<OpCase>& op_table() {
  static const Rows table = [] {
    Rows rows;
    for (const Rows& family : {arithmetic(), logic(), conversions(), manipulation(), reductions(), products(),
                               activations_and_losses(), random_numbers()}) {
      rows.insert(rows.end(), family.begin(), family.end());
    }
    return rows;
  }();
  return table;
}

}  // namespace weft::test
