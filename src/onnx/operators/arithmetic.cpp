// The element-wise operators.

#include <cmath>

#include "onnx/operators/helpers.hpp"
#include "tensor/node.hpp"

namespace weft::detail::onnx {

Tensor truncated_quotient(const Tensor& a, const Tensor& b) {
  const Tensor below = floor_divide(a, b);
  return below + (below < 0 && below * b != a).to(below.dtype());
}

namespace {

Tensor modulo(const Call& c) {
  if (!c.flag("fmod")) return remainder(c[0], c[1]);
  if (!is_floating(c[0].dtype())) return c[0] - truncated_quotient(c[0], c[1]) * c[1];
  return copysign(remainder(abs(c[0]), abs(c[1])), c[0]);
}

/// The result has the dtype of the base.
Tensor power(const Call& c) {
  if (is_integer(c[0].dtype()) && is_floating(c[1].dtype())) return pow(c[0].to(DType::f64), c[1]).to(c[0].dtype());
  return pow(c[0], c[1].to(c[0].dtype()));
}

Tensor folded(const Call& c, Operator::Binary combine) {
  Tensor total = c[0];
  for (const Tensor& x : c.from(1)) total = combine(total, x);
  return total;
}

Tensor clipped(const Call& c) {
  const Tensor x = c[0];
  const auto bound = [&](std::size_t input, const char* name, double otherwise) {
    return c.has(input) ? c.known(input).item<double>() : c.real(name, otherwise);
  };
  const auto is_fixed = [&](std::size_t input) {
    return !c.has(input) || (c.is_known(input) && !is_recorded(c[input]));
  };
  if (is_floating(x.dtype()) && is_fixed(1) && is_fixed(2)) {
    const double low = bound(1, "min", -kInfinity), high = bound(2, "max", kInfinity);
    if (!std::isnan(low) && !std::isnan(high)) return hardtanh(x, std::min(low, high), high);
  }
  const Tensor above = c.has(1) ? maximum(x, c[1]) : x;
  return c.has(2) ? minimum(above, c[2]) : above;
}

Tensor chosen_gelu(const Call& c) { return c.text("approximate") == "tanh" ? gelu_tanh(c[0]) : gelu(c[0]); }

Tensor scaled_swish(const Call& c) {
  const double alpha = c.real("alpha", 1);
  return alpha == 1 ? silu(c[0]) : c[0] * sigmoid(c[0] * alpha);
}

Tensor shrunk(const Call& c) {
  const double lambda = c.real("lambd", 0.5), bias = c.real("bias", 0);
  return where(c[0] < -lambda, c[0] + bias, where(c[0] > lambda, c[0] - bias, 0)).to(c[0].dtype());
}

Tensor infinite(const Call& c) {
  return isinf(c[0]) && where(c[0] > 0, scalar(c.flag("detect_positive", true)), c.flag("detect_negative", true));
}

Values dropped_out(const Call& c) {
  if (c.has(2) && c.known(2).item<bool>() && (!c.has(1) || c.known(1).item<double>() != 0))
    fail("in training mode it would need a random key. Export the model in evaluation mode.");
  return {c[0], full(c[0].shape(), true, c.opset() < 10 ? c[0].dtype() : DType::boolean)};
}

}  // namespace

Operators arithmetic_operators() {
  using C = const Call&;
  return {
      {"Abs", weft::abs},
      {"Acos", weft::acos},
      {"Acosh", weft::acosh},
      {"Add", add},
      {"And", +[](C c) { return c[0] && c[1]; }},
      {"Asin", weft::asin},
      {"Asinh", weft::asinh},
      {"Atan", weft::atan},
      {"Atanh", weft::atanh},
      {"BitShift",
       +[](C c) { return (c.text("direction") == "LEFT" ? bitwise_left_shift : bitwise_right_shift)(c[0], c[1]); },
       "direction=LEFT|RIGHT"},
      {"BitwiseAnd", bitwise_and},
      {"BitwiseNot", bitwise_invert},
      {"BitwiseOr", bitwise_or},
      {"BitwiseXor", bitwise_xor},
      {"Cast", +[](C c) { return c[0].to(c.dtype("to")); }, "to saturate round_mode"},
      {"CastLike", +[](C c) { return c[0].to(c[1].dtype()); }, "saturate round_mode", "1"},
      {"Ceil", weft::ceil},
      {"Celu", +[](C c) { return celu(c[0], c.real("alpha", 1)); }, "alpha"},
      {"Clip", clipped, "min max", "12"},
      {"Cos", weft::cos},
      {"Cosh", weft::cosh},
      {"Div", +[](C c) { return is_integer(c[0].dtype()) ? truncated_quotient(c[0], c[1]) : c[0] / c[1]; }},
      {"Dropout", dropped_out, "ratio seed", "12"},
      {"Elu", +[](C c) { return elu(c[0], c.real("alpha", 1)); }, "alpha"},
      {"Equal", equal, "", "01"},
      {"Erf", weft::erf},
      {"Exp", weft::exp},
      {"Expm1", weft::expm1},
      {"Floor", weft::floor},
      {"GeGLU", +[](C c) { return chosen_gelu(c) * c[1]; }, "approximate=none|tanh"},
      {"Gelu", chosen_gelu, "approximate=none|tanh"},
      {"Greater", greater},
      {"GreaterOrEqual", greater_equal},
      {"HardSigmoid", +[](C c) { return hardtanh(c[0] * c.real("alpha", 0.2) + c.real("beta", 0.5), 0, 1); },
       "alpha beta"},
      {"HardSwish", hardswish},
      {"IsInf", infinite, "detect_negative detect_positive"},
      {"IsNaN", weft::isnan},
      {"LeakyRelu", +[](C c) { return leaky_relu(c[0], c.real("alpha", 0.01)); }, "alpha"},
      {"Less", less},
      {"LessOrEqual", less_equal},
      {"Log", weft::log},
      {"Log1p", weft::log1p},
      {"Max", +[](C c) { return folded(c, maximum); }},
      {"Mean", +[](C c) { return folded(c, add) / c.values().size(); }},
      {"Min", +[](C c) { return folded(c, minimum); }},
      {"Mish", mish},
      {"Mod", modulo, "fmod"},
      {"Mul", multiply},
      {"Neg", negative},
      {"Not", logical_not},
      {"Or", +[](C c) { return c[0] || c[1]; }},
      {"PRelu", +[](C c) { return where(c[0] > 0, c[0], c[0] * c[1]); }},
      {"Pow", power, "", "1"},
      {"Reciprocal", reciprocal},
      {"Relu", +[](C c) { return is_floating(c[0].dtype()) ? relu(c[0]) : maximum(c[0], 0); }},
      {"Round", weft::round},
      {"Selu",
       +[](C c) { return elu(c[0], c.real("alpha", 1.67326319217681885)) * c.real("gamma", 1.05070102214813232); },
       "alpha gamma"},
      {"Shrink", shrunk, "bias lambd"},
      {"Sigmoid", sigmoid},
      {"Sign", sign},
      {"Sin", weft::sin},
      {"Sinh", weft::sinh},
      {"Softplus", softplus},
      {"Softsign", softsign},
      {"Sqrt", weft::sqrt},
      {"Sub", subtract},
      {"Sum", +[](C c) { return folded(c, add); }},
      {"SwiGLU", +[](C c) { return scaled_swish(c) * c[1]; }, "alpha"},
      {"Swish", scaled_swish, "alpha"},
      {"Tan", weft::tan},
      {"Tanh", weft::tanh},
      {"ThresholdedRelu", +[](C c) { return threshold_relu(c[0], c.real("alpha", 1)); }, "alpha"},
      {"Where", +[](C c) { return where(c[0], c[1], c[2]); }},
      {"Xor", +[](C c) { return logical_xor(c[0], c[1]); }},
  };
}

}  // namespace weft::detail::onnx
