// Matrix products, and quantised operators by their arithmetic.

#include "onnx/operators/helpers.hpp"
#include "weft/ops/einsum.hpp"
#include "weft/ops/repeat.hpp"

namespace weft::detail::onnx {

namespace {

Tensor general_product(const Call& c) {
  const auto operand = [&](int input, const char* name) {
    const Tensor x = input == 0 ? c[0] : c.ranked(1, 2);
    return c.flag(name) ? transpose(x) : x;
  };
  const auto scaled = [&](const Tensor& x, const char* name) {
    return c.real(name, 1) == 1 ? x : (is_integer(x.dtype()) ? x.to(DType::f64) : x) * c.real(name, 1);
  };
  Tensor y = scaled(matmul(operand(0, "transA"), operand(1, "transB")), "alpha");
  if (c.has(2) && c.real("beta", 1) != 0) y += scaled(c[2], "beta");
  return is_integer(c[0].dtype()) ? y.to(c[0].dtype()) : y;
}

Tensor product_by_groups(const Call& c) {
  const Tensor groups = c.ranked(2, 2);
  const Tensor weights = take(c.flag("transB") ? transpose(c.ranked(1, 3)) : c.ranked(1, 3), groups);
  const Tensor y = squeeze(matmul(widened(expand_dims(c.ranked(0, 2), {1, 2})), widened(weights)), 2);
  return (c.has(3) ? y + take(c[3], groups) : y).to(result_type(c[0].dtype(), c[1].dtype()));
}

/// A scale or a zero point, which is for all of `x`, for each position on the axis, or for each block of those.
Tensor for_each_element(const Call& c, std::size_t input, const Tensor& x) {
  if (!c.has(input)) return zeros({}, DType::u8);
  if (c[input].size() == 1) return reshape(c[input], {});
  const int axis = c.axis(1, x.rank());
  if (c.integer("block_size", 0) == 0) return along(c[input], axis, x.rank());
  return slice(repeat(c[input], c.count("block_size"), axis), axis, 0, x.size(axis));
}

Tensor rounded_into(const Tensor& x, const Tensor& zero, DType dtype) {
  return (round(x).to(DType::f32) + zero.to(DType::f32)).to(dtype);
}

Tensor quantised(const Call& c) {
  const Tensor scale = for_each_element(c, 1, c[0]), zero = for_each_element(c, 2, c[0]);
  const DType precision = c.dtype("precision", scale.dtype());
  return rounded_into(c[0].to(precision) / scale.to(precision), zero, c.dtype("output_dtype", zero.dtype()));
}

Tensor dequantised(const Call& c) {
  const Tensor steps = c[0].to(DType::i32) - for_each_element(c, 2, c[0]).to(DType::i32);
  return (steps * widened(for_each_element(c, 1, c[0]))).to(c.dtype("output_dtype", c[1].dtype()));
}

Values quantised_to_fit(const Call& c) {
  const Tensor x = without_gradient(c[0]), low = minimum(min(x), 0), high = maximum(max(x), 0);
  const Tensor scale = where(high == low, 1, (high - low) / 255);
  const Tensor zero = round(-low / scale).to(DType::u8);
  return {rounded_into(x / scale, zero, DType::u8), scale, zero};
}

/// An integer input less its zero point, in float64, where the sums are exact and the products fast. A zero point that
/// is a vector runs along `axis`.
Tensor less_zero(const Call& c, std::size_t input, std::size_t zero, int axis) {
  Tensor x = c[input].to(DType::f64);
  if (!c.has(zero)) return x;
  return x -
         (c[zero].rank() == 1 && c[zero].size() > 1 ? along(c[zero], checked_axis(axis, x.rank()), x.rank()) : c[zero]);
}

Tensor quantised_product(const Call& c) {
  const Tensor sums = matmul(less_zero(c, 0, 2, -2), less_zero(c, 3, 5, -1));
  const Tensor rows = c[1].rank() == 1 && c[1].size() > 1 ? expand_dims(c[1], 1) : c[1];
  return rounded_into(sums * (rows * c[4] / c[6]), c[7], c[7].dtype());
}

Tensor quantised_convolution(const Call& c) {
  const Tensor sums = convolved(c, less_zero(c, 0, 2, 1), less_zero(c, 3, 5, 0), c.optional(8));
  return rounded_into(sums * along(c[1] * c[4] / c[6], 1, sums.rank()), c[7], c[7].dtype());
}

Tensor as_int32(const Tensor& sums) { return sums.to(DType::i64).to(DType::i32); }

}  // namespace

Operators product_operators() {
  using C = const Call&;
  constexpr std::string_view kWindow =
      "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations group kernel_shape pads strides";
  return {
      {"ConvInteger", +[](C c) { return as_int32(convolved(c, less_zero(c, 0, 2, 1), less_zero(c, 1, 3, 0), {})); },
       kWindow},
      {"DequantizeLinear", dequantised, "axis block_size output_dtype", "12"},
      {"DynamicQuantizeLinear", quantised_to_fit},
      {"Einsum", +[](C c) { return einsum(c.text("equation"), c.from(0)); }, "equation"},
      {"Gemm", general_product, "alpha beta transA transB"},
      {"GroupedMatMul", product_by_groups, "transB"},
      {"MatMul", +[](C c) { return matmul(c[0], c[1]); }},
      {"MatMulInteger", +[](C c) { return as_int32(matmul(less_zero(c, 0, 2, -2), less_zero(c, 1, 3, -1))); }},
      {"QLinearConv", quantised_convolution, kWindow, "146"},
      {"QLinearMatMul", quantised_product, "", "146"},
      {"QuantizeLinear", quantised, "axis block_size output_dtype precision saturate", "12"},
  };
}

}  // namespace weft::detail::onnx
