#include "support/op_rows.hpp"

namespace weft::test::rows {
namespace {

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

}  // namespace

Rows elementwise_rows() { return joined({arithmetic(), logic(), conversions()}); }

}  // namespace weft::test::rows
