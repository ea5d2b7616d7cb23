#include "support/numerics_table.hpp"

#include <cmath>
#include <ostream>

#include "weft/weft.hpp"

namespace weft::test {
namespace {

using X = const Tensor&;
using HardCases = std::vector<NumericsCase>;

Function slope_of_sum(const Function& f) {
  return grad([=](X x) { return sum(f(x)); });
}

Tensor diagonal_matrix(const std::vector<double>& values) {
  return eye(std::ssize(values), DType::f64) * tensor(values);
}

/// The derivative of det(a + s I) in s, of this order, at 0.
Function along_identity(int order) {
  return [order](X a) {
    const Tensor identity = eye(a.size(-1), a.dtype()).to(a.device());
    Function f = [&](X s) { return linalg::det(a + s * identity); };
    for (int done = 0; done < order; ++done) f = grad(f);
    return f(sum(a) * 0);
  };
}

HardCases cancellation_and_range() {
  const auto product = [](X x) { return prod(x); };
  const auto spread = [](X x) { return weft::std(x); };
  const auto norm_of_three = [](X x) { return nn::layer_norm(x, {3}); };
  return {
      {"det_cancels", linalg::det, full({3, 3}, 1024, DType::f32) + eye(3) / 8, {(3 * 1024 + 0.125) / 64}},
      {"det_cancels_in_float64", linalg::det, full({3, 3}, 1e9 + 0.1, DType::f64) + eye(3), {3e9 + 1.3}, 1e-6},
      {"det_of_mixed_columns", linalg::det, tensor<double>({1e200, 1e-200, 2e200, 5e-200}, {2, 2}), {3}},
      {"det_slope_of_mixed_scales",
       [](X a) { return linalg::diagonal(grad(linalg::det)(a)); },
       diagonal_matrix({1e200, 1e200, 1e-200, 1e-100, 1e-100}),
       {1e-200, 1e-200, 1e200, 1e100, 1e100}},
      {"layer_norm_after_an_outlier",
       [](X x) { return nn::layer_norm(x, {4096})[1]; },
       concat({tensor<float>({1e4, 2.5}), zeros({4094})}),
       {(2.5 - 10002.5 / 4096) / std::sqrt((1e8 + 6.25) / 4096 - std::pow(10002.5 / 4096, 2))},
       2e-5},
      {"det_of_mixed_scales", linalg::det, diagonal_matrix({1e-200, 1e200, 1e200}), {1e200}},
      {"det_slope_if_singular",
       [](X a) { return linalg::diagonal(grad(linalg::det)(a)); },
       diagonal_matrix({1, 0, 3, 2}),
       {0, 6, 0, 0}},
      {"det_tangent_if_singular",
       [](X a) { return jvp(linalg::det, a, ones_like(a)).second; },
       diagonal_matrix({1, 2, 3, 0}),
       {6}},
      {"det_second_derivative", along_identity(2), diagonal_matrix({0, 2, 0, 3, 5}), {60}},
      {"det_third_derivative", along_identity(3), diagonal_matrix({0, 2, 0, 3, 0}), {36}},
      {"det_slope_at_zero", along_identity(1), zeros({5, 5}, DType::f64), {0}},
      {"prod_of_alternating_factors", product, tile(tensor<float>({2, 0.5}), {256}), {1}},
      {"prod_of_sorted_factors", product, repeat(tensor<double>({1e100, 1e-100}), 9, 0), {1}},
      {"prod_slope_beyond_the_range", grad(product), tensor<double>({1e-200, 1e-200, 1}), {1e-200, 1e-200, 0}},
      {"cumulative_prod_comes_back",
       [](X x) { return cumulative_prod(x); },
       tensor<double>({1e-300, 1e300, 1e300, 1e-300}),
       {1e-300, 1, 1e300, 1}},
      {"mean_of_huge_values", [](X x) { return mean(x); }, full({8}, 3e38F), {3e38}},
      {"std_of_huge_values", spread, tensor<float>({3e38, -3e38}), {3e38}},
      {"std_of_tiny_values", spread, tensor<float>({1e-25, -1e-25}), {1e-25}},
      {"var_of_a_constant", [](X x) { return var(x); }, full({3}, 101325.3F), {0}},
      {"layer_norm_of_a_constant", norm_of_three, full({3}, 1.1e30F), {0, 0, 0}},
      {"layer_norm_of_huge_values",
       norm_of_three,
       tensor<float>({1e38, 3e38, -3e38}),
       {0.26726124, 1.069045, -1.3363062}},
      {"batch_norm_of_a_constant", [](X x) { return nn::batch_norm(x, {}).first; }, full({3, 1}, 101325.3F), {0, 0, 0}},
      {"rms_norm_of_huge_values",
       [](X x) { return nn::rms_norm(x, {2}); },
       tensor<float>({3e20, 4e20}),
       {0.8485281, 1.1313708}},
      {"lp_pool_with_a_high_power",
       [](X x) { return nn::lp_pool(x, 16, 2); },
       tensor<float>({300, 400, 0.001, 0.001}, {1, 1, 4}),
       {400.249395, 1.04427378e-3}},
  };
}

HardCases half_types() {
  const auto attend = [](X query) {
    const Tensor values = tensor<float>({1, 3}, {2, 1}).to(DType::f16).to(query.device());
    return nn::scaled_dot_product_attention(query, full({2, 4}, 200, DType::f16), values);
  };
  const auto captured = [](X weight) {
    return scan([&](X carry, X x) { return std::pair{carry, x * weight}; }, weight, ones({1000}, DType::bf16)).second;
  };
  const auto carried = [](X weight) {
    return scan([](X carry, X x) { return std::pair{carry, x * carry}; }, weight, ones({1000}, DType::bf16)).second;
  };
  const auto unrolled = [](X weight) { return stack(Tensors(300, weight)); };
  return {
      {"attention_scores_overflow", attend, full({1, 4}, 200, DType::f16), {2}},
      {"einsum_intermediate_overflows",
       [](X a) { return einsum("ij,jk,kl->", a, a, full({2, 2}, 0x1p-10, DType::f16)); },
       full({2, 2}, 256, DType::f16),
       {1024}},
      {"number_beyond_float16", [](X x) { return x / 1e5; }, full({1}, 60000, DType::f16), {0.6}, 1e-3},
      {"number_below_float16", [](X x) { return x * 1e-8; }, full({1}, 60000, DType::f16), {6e-4}, 1e-3},
      {"gradient_of_a_capture", slope_of_sum(captured), ones({}, DType::bf16), {1000}},
      {"gradient_of_a_carry", slope_of_sum(carried), ones({}, DType::bf16), {1000}},
      {"gradient_of_many_uses", slope_of_sum(unrolled), ones({}, DType::bf16), {300}},
  };
}

/// The gradient of the first of f's results along its first axis, which `where` keeps.
Function slope_of_first(const Function& f) {
  return slope_of_sum([=](X x) {
    const Tensor y = f(x);
    return where(reshape(arange(y.size(0)) == 0, {-1, 1}).to(x.device()), reshape(y, {y.size(0), -1}), 0);
  });
}

HardCases the_side_not_taken() {
  const auto of_second = [](const Function& f) -> Function { return [=](X x) { return slope_of_first(f)(x)[1]; }; };
  const Tensor pair = tensor<double>({4, 1, 1, 3, 0, 0, 0, 0}, {2, 2, 2});
  const std::vector<double> nothing(4);
  // Rows of ones and then of NaN, times a weight of ones.
  const auto product = [](std::int64_t rows, std::int64_t size) -> Function {
    return [=](X one) {
      const Tensor x = concat({broadcast_to(one, {1, size}), full({rows - 1, size}, kNaN, DType::f32)});
      return mean(slope_of_first([&](X w) { return matmul(x, w); })(broadcast_to(one, {size, size})));
    };
  };
  const auto convolved = [](X x) {
    return slope_of_first([&](X w) { return nn::conv(x, w); })(ones({1, 1, 2}).to(x.device()));
  };
  const auto attend = [](X x, X mask) {
    return nn::scaled_dot_product_attention(slice(x, 0, 0, 1), x, x, {.attn_mask = mask.to(x.device())});
  };
  const auto by_bools = [=](X x) { return attend(x, tensor<bool>({true, false})); };
  const auto by_floats = [=](X x) { return attend(x, tensor<float>({0, -INFINITY})); };
  const Tensor padded = tensor<float>({5, NAN}, {2, 1});
  return {
      {"bad_cholesky", of_second([](X a) { return linalg::cholesky(a); }), pair, nothing},
      {"bad_solve", of_second([](X a) { return linalg::solve(a, ones({2, 1}, DType::f64)); }), pair, nothing},
      {"bad_inv", of_second(linalg::inv), pair, nothing},
      {"bad_inv_twice", of_second(slope_of_first(linalg::inv)), pair, nothing},
      {"bad_qr", of_second([](X a) { return linalg::qr(a).r; }), pair, nothing},
      {"bad_slogdet", of_second([](X a) { return linalg::slogdet(a).logabsdet; }), pair, nothing},
      {"bad_rows_of_a_small_product", product(3, 5), scalar(1.F), {1}},
      {"bad_rows_of_a_deep_product", product(1100, 40), scalar(1.F), {1}},
      {"bad_rows_of_a_large_product", product(1100, 512), scalar(1.F), {1}},
      {"bad_image", convolved, tensor<float>({1, 2, 3, NAN, NAN, INFINITY}, {2, 1, 3}), {3, 5}},
      {"masked_value", by_bools, padded, {5}},
      {"masked_value_slope", slope_of_sum(by_bools), padded, {1, 0}},
      {"masked_by_floats_slope", slope_of_sum(by_floats), padded, {1, 0}},
  };
}

HardCases special_points() {
  const auto rotation = [](X w) {
    const Tensor angle = linalg::norm(w);
    return sum(w / angle * sin(angle));
  };
  const auto curvature = [](const Function& f) -> Function {
    return [=](X x) { return linalg::diagonal(hessian(f)(x)); };
  };
  const auto spring = [](X x) {
    const Tensor length = linalg::norm(x);
    return 0.5 * 3 * length * length;
  };
  const Tensor origin = zeros({2}, DType::f64);
  const auto pool = [](X x) { return nn::max_pool(x, 2, {.stride = 1, .padding = 1, .dilation = 2}); };
  const auto sampled = [](const nn::GridSampleOptions& options) -> Function {
    return
        [=](X grid) { return nn::grid_sample(tensor<float>({1, 4, 9}, {1, 1, 3}).to(grid.device()), grid, options); };
  };
  return {
      {"nan_loss_has_a_nan_gradient", grad(rotation), origin, {kNaN, kNaN}},
      {"nan_loss_has_a_nan_tangent", [=](X w) { return jvp(rotation, w, ones_like(w)).second; }, origin, {kNaN}},
      {"nan_after_an_idle_relu", grad([](X x) { return sqrt(relu(x) - 1); }), scalar(-1.F), {kNaN}},
      {"nan_before_a_relu", grad([](X x) { return maximum(relu(sqrt(x)), 1); }), scalar(-1.F), {kNaN}},
      {"infinite_slope_after_an_idle_relu", grad([](X x) { return sqrt(relu(x)); }), scalar(-1.F), {0}},
      {"square_of_a_norm", curvature([](X x) { return square(linalg::norm(x)); }), origin, {2, 2}},
      {"scaled_square_of_a_norm", curvature(spring), origin, {3, 3}},
      {"gaussian_of_a_norm", curvature([](X x) { return exp(-pow(linalg::norm(x) / 2, 2)); }), origin, {-0.5, -0.5}},
      {"product_of_two_norms", curvature([](X x) { return linalg::norm(x) * linalg::norm(x); }), origin, {2, 2}},
      {"distance_from_a_length_of_zero",
       curvature([](X x) { return nn::mse(linalg::norm(x), scalar(0.0)); }),
       origin,
       {2, 2}},
      {"square_keeps_its_value",
       [](X x) { return value_and_grad([](X y) { return square(0 * abs(y)); })(x).first; },
       scalar(1e20F),
       {0}},
      {"nan_times_a_mask", grad([](X x) { return sum((x > 0) * sqrt(x)); }), tensor<float>({-1, 4}), {kNaN, 0.25}},
      {"square_of_std", curvature([](X x) { return square(weft::std(x)); }), origin, {0.5, 0.5}},
      {"square_of_abs", curvature([](X x) { return sum(square(abs(x))); }), origin, {2, 2}},
      {"softshrink_without_threshold", grad([](X x) { return softshrink(x, 0); }), scalar(0.F), {1}},
      {"max_pool_at_minus_infinity", slope_of_sum(pool), full({1, 1, 4}, -INFINITY), {1, 2, 1, 0}},
      {"max_pool_of_int64",
       [=](X x) { return pool(x) - (std::int64_t{1} << 53); },
       full({1, 1, 2}, (std::int64_t{1} << 53) + 1),
       {1, 1}},
      {"grid_sample_at_nan", sampled({}), full({1, 1, 1}, NAN), {kNaN}},
      {"grid_sample_at_the_edge",
       slope_of_sum(sampled({.padding_mode = PadMode::edge, .align_corners = true})),
       ones({1, 1, 1}),
       {0}},
  };
}

HardCases float32_in_float64() {
  const auto row = [](const char* name, const Function& weak, const std::vector<double>& expected) {
    return NumericsCase{name, [=](X x) { return x * weak(x).to(x.device()); }, tensor<double>({1, -1}), expected,
                        1e-15};
  };
  return {
      row("integers_times_a_number", [](X) { return arange(1, 3) * 0.1; }, {0.1, -0.2}),
      row("where_of_numbers", [](X x) { return where(x > 0, 0.1, 0.2); }, {0.1, -0.2}),
      row("bools_times_a_number", [](X x) { return (x > 0) * 9.81; }, {9.81, 0}),
      row("scaled_eye", [](X) { return (0.1 * eye(2))[0]; }, {0.1, 0}),
      row("function_of_a_range", [](X) { return sin(linspace(0.1, 0.3, 2)); }, {std::sin(0.1), -std::sin(0.3)}),
      row("quotient_of_integers", [](X) { return ones({2}) / arange(3, 5); }, {1.0 / 3, -0.25}),
      row("padded", [](X) { return pad(full({1}, 0.1), {{0, 1}}, {.value = 0.3}); }, {0.1, -0.3}),
      row("inverted", [](X) { return linalg::inv(eye(2) * 3)[0]; }, {1.0 / 3, 0}),
      row("below_float32", [](X) { return arange(1, 3) * 1e-50; }, {1e-50, -2e-50}),
      row("chosen_float32", [](X) { return ones({2}, DType::f32) * 0.1; }, {0.1F, -0.1F}),
      {"joined_by_concat", [](X x) { return concat({x, full({1}, 0.1)}); }, tensor<double>({1}), {1, 0.1}, 0},
      {"joined_by_matmul", [](X x) { return matmul(x, full({1}, 0.1)); }, tensor<double>({1}), {0.1}, 0},
      {"number_below_float32", [](X x) { return x * 1e-60; }, tensor<float>({1e30}), {1e-30}},
  };
}

HardCases tails() {
  const double rare = std::exp(-30);
  const Tensor logits = tensor<float>({30, 0});
  const auto tanh_slope = grad([](X x) { return tanh(x); });
  return {
      {"subnormals_are_kept", [](X x) { return log(softmax(x)[0]); }, tensor<float>({0, 90}), {-90}},
      {"tanh_slope", tanh_slope, scalar(10.F), {8.2446145e-9}},
      {"tanh_curvature", grad(tanh_slope), scalar(-10.F), {2 * 8.2446145e-9}},
      {"sigmoid_slope", grad([](X x) { return sigmoid(x); }), scalar(20.F), {2.0611536e-9}},
      {"log_softmax_of_the_top_class", [](X x) { return log_softmax(x); }, logits, {-rare, -30}},
      {"softmax_slope", grad([](X x) { return softmax(x)[0]; }), logits, {rare, -rare}},
      {"cross_entropy_slope", grad([](X x) { return nn::cross_entropy(x, scalar(0)); }), logits, {-rare, rare}},
      {"logsumexp_near_zero", [](X x) { return logsumexp(x); }, tensor<float>({0, -30}), {rare}},
      {"tanhshrink_near_zero", [](X x) { return tanhshrink(x); }, scalar(1e-4F), {1e-12 / 3}},
  };
}

}  // namespace

testing::AssertionResult NumericsCase::holds_on(Device device, bool eagerly_too) const {
  const auto is_near = [&](double got, double want) {
    return std::isnan(want) ? std::isnan(got) : std::abs(got - want) <= tolerance * std::abs(want);
  };
  for (const bool compiles : {false, true}) {
    if (!compiles && !eagerly_too) continue;
    const Tensor result = compiles ? jit(function)(input.to(device)) : function(input.to(device));
    if (std::ranges::equal(result.to_vector<double>(), expected, is_near)) continue;
    return testing::AssertionFailure() << (compiles ? "Under jit" : "Eagerly") << " it gives " << result << ", and not "
                                       << testing::PrintToString(expected);
  }
  return testing::AssertionSuccess();
}

std::ostream& operator<<(std::ostream& out, const NumericsCase& row) { return out << row.name; }

const std::vector<NumericsCase>& numerics_table() {
  static const HardCases table = [] {
    HardCases all;
    for (const HardCases& family : {cancellation_and_range(), half_types(), the_side_not_taken(), special_points(),
                                    float32_in_float64(), tails()}) {
      all.insert(all.end(), family.begin(), family.end());
    }
    return all;
  }();
  return table;
}

}  // namespace weft::test
