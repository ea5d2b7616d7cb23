#include "support/rows/op_rows.hpp"

namespace weft::test::rows {
namespace {

const OpInput kWithinOne{{kBatch, 4}, {-0.9, 0.9}};
const OpInput kAboveOne{{kBatch, 4}, {1.1, 4}};
const OpInput kCounts{{4}, {1, 6, DType::i32}};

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
      binary("floor_divide", floor_divide),
      binary("floor_divide_integers", floor_divide, kIntegerMatrix, kCounts),
      binary("remainder", remainder),
      binary("remainder_integers", remainder, kIntegerMatrix, kCounts),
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
      unary("positive", positive),
      unary("reciprocal", reciprocal, kPositiveMatrix),
      {"clip", [](In in) { return clip(in[0], -in[1], in[1]); }, {kMatrix, kPositiveRow}},
      unary("clip_above", [](const Tensor& x) { return clip(x, std::nullopt, 0.5); }),
      unary("floor", floor),
      unary("ceil", ceil),
      unary("round", round),
      unary("trunc", trunc),
      binary("copysign", copysign),
      binary("nextafter", nextafter),
  };
}

Rows functions() {
  return {
      unary("sqrt", sqrt, kPositiveMatrix),
      unary("rsqrt", rsqrt, kPositiveMatrix),
      binary("hypot", hypot),
      unary("exp", exp),
      unary("expm1", expm1),
      unary("log", log, kPositiveMatrix),
      unary("log1p", log1p, kPositiveMatrix),
      unary("log2", log2, kPositiveMatrix),
      unary("log10", log10, kPositiveMatrix),
      binary("logaddexp", logaddexp),
      binary("xlogy", xlogy, kMatrix, kPositiveRow),
      unary("xlogx", xlogx, kPositiveMatrix),
      unary("sin", sin),
      unary("cos", cos),
      unary("tan", tan, kWithinOne),
      unary("asin", asin, kWithinOne),
      unary("acos", acos, kWithinOne),
      unary("atan", atan),
      binary("atan2", atan2),
      unary("sinh", sinh),
      unary("cosh", cosh),
      unary("tanh", tanh),
      unary("asinh", asinh),
      unary("acosh", acosh, kAboveOne),
      unary("atanh", atanh, kWithinOne),
      unary("erf", erf),
      unary("erfc", erfc),
      unary("lgamma", lgamma, kPositiveMatrix),
      unary("lgamma_negative", lgamma, {{kBatch, 4}, {-2.9, -2.1}}),
      unary("digamma", digamma, kAboveOne),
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
      of_two("logical_xor", logical_xor, kMatrixMask, kRowMask),
      unary("logical_not", logical_not, kMatrixMask),
      unary("isnan", [](const Tensor& x) { return isnan(sqrt(x)); }),
      unary("isfinite", [](const Tensor& x) { return isfinite(1 / relu(x)); }),
      unary("isinf", [](const Tensor& x) { return isinf(1 / relu(x)); }),
      unary("signbit", [](const Tensor& x) { return signbit(trunc(x)); }),
      binary("bitwise_and", bitwise_and, kIntegerMatrix, kIntegerRow),
      binary("bitwise_or", bitwise_or, kIntegerMatrix, kIntegerRow),
      binary("bitwise_xor", bitwise_xor, kIntegerMatrix, kIntegerRow),
      unary("bitwise_invert", bitwise_invert, kIntegerMatrix),
      {"bitwise_masks", [](In in) { return (in[0] & in[1]) ^ (~in[0] | in[1]); }, {kMatrixMask, kRowMask}},
      binary("bitwise_left_shift", bitwise_left_shift, kIntegerMatrix, kCounts),
      binary("bitwise_right_shift", bitwise_right_shift, kIntegerMatrix, kCounts),
      {"where", [](In in) { return where(in[0], in[1], in[2]); }, {kMatrixMask, kColumn, kRow}},
      unary("where_number", [](const Tensor& x) { return where(x > 0, x * x, 0.5); }),
  };
}

Rows complex_parts() {
  const auto through_complex = [](In in) {
    const Tensor z = make_complex(in[0], in[1]);
    return (real(z * z) + imag(exp(conj(z)))).to(in[0].dtype());
  };
  return {
      unary("real", real),
      unary("imag", imag),
      unary("conj", conj),
      unary("angle", angle),
      {"make_complex", through_complex, {kMatrix, kRow}},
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

Rows elementwise_rows() { return joined({arithmetic(), functions(), logic(), complex_parts(), conversions()}); }

}  // namespace weft::test::rows
