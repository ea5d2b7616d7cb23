// The options that Lux has and PyTorch lacks, against closed forms.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

Tensor fresh_output(const nn::Layer& layer, const Tensor& x) {
  const auto [params, state] = nn::setup(random::key(0), layer);
  return layer(x, params, state).first;
}

TEST(LuxOptions, NormsTakeInitialisers) {
  const Tensor x = sample({3, 4, 4});
  const auto check = [&](const nn::Layer& plain, const nn::Layer& swapped) {
    EXPECT_GT(max(abs(fresh_output(plain, x) - 1)).item<double>(), 0.5);
    EXPECT_TRUE(is_equal(fresh_output(swapped, x), ones_like(x))) << swapped.description();
  };
  check(nn::BatchNorm(4), nn::BatchNorm(4, {.init_weight = init::zeros, .init_bias = init::ones}));
  check(nn::InstanceNorm(4),
        nn::InstanceNorm(4, {.affine = true, .init_weight = init::zeros, .init_bias = init::ones}));
  check(nn::GroupNorm(2, 4), nn::GroupNorm(2, 4, {.init_weight = init::zeros, .init_bias = init::ones}));
  check(nn::LayerNorm(4), nn::LayerNorm(4, {.init_weight = init::zeros, .init_bias = init::ones}));
  check(nn::RMSNorm(4), nn::RMSNorm(4, {.init_weight = init::zeros, .bias = true, .init_bias = init::ones}));
}

TEST(LuxOptions, NormsTakeAxes) {
  const Tensor x = sample({2, 3, 4, 5});
  const Tensor centred = x - mean(x, 1, {.keepdims = true});
  EXPECT_TRUE(is_close(fresh_output(nn::LayerNorm({3, 1, 1}, {.dims = 1}), x),
                       centred * rsqrt(mean(square(centred), 1, {.keepdims = true}) + 1e-5)));
  EXPECT_ERROR(fresh_output(nn::LayerNorm({2, 1, 1, 1, 1}, {.dims = 1}), x), "does not broadcast");

  const nn::WeightNorm layer(nn::Conv2d(3, 2, 2, {.bias = false}), {.dims = {{2, 3}}});
  const Tree params = nn::setup(random::key(0), layer).params;
  const Tensor v = params.at("weight_v"), unit = v / sqrt(sum(square(v), {2, 3}, {.keepdims = true}));
  EXPECT_TRUE(is_close(layer(x, {{"weight_g", ones({2, 3, 1, 1})}, {"weight_v", v}}, {}).first, nn::conv(x, unit)));
}

TEST(LuxOptions, AttentionsValuesHaveTheirOwnSize) {
  const nn::MultiHeadAttention layer(4, 2, {.bias = false, .batch_first = true, .value_head_dim = 5});
  const Tree p = nn::setup(random::key(0), layer).params;
  const Tensor x = sample({3, 4});
  const auto heads = [&](const char* name) { return moveaxis(reshape(nn::linear(x, p.at(name)), {3, 2, -1}), 1, 0); };
  const Tensor mixed =
      nn::scaled_dot_product_attention(heads("q_proj_weight"), heads("k_proj_weight"), heads("v_proj_weight"));
  EXPECT_TRUE(
      is_close(layer(x, p, {}).first, nn::linear(reshape(moveaxis(mixed, 0, 1), {3, 10}), p.at("out_proj.weight"))));
}

TEST(LuxOptions, ShapesTablesAndDevices) {
  const Tensor x = reshape(arange(6, DType::f32), {1, 1, 2, 3});
  EXPECT_TRUE(holds(fresh_output(nn::SelectDim(-1, Slice{0, 3, 2}), x), {0, 2, 3, 5}));
  EXPECT_TRUE(holds(fresh_output(nn::Upsample({.scale_factors = {1, 2}}), x), {0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5}));
  EXPECT_ERROR(nn::upsample(x, {.scale_factors = {2}}), "1 scale_factors", "2 length(s)");
  EXPECT_TRUE(
      holds(nn::apply_rotary_embedding(tensor<float>({1, 2, 3, 4}), tensor<float>({0, 1}), tensor<float>({1, 0})),
            {-3, 2, 1, 4}));
  const auto [cosines, sines] = nn::rotary_tables(tensor<double>({0, 3}), 4, 100);
  EXPECT_TRUE(holds(cosines, {1, 1, std::cos(3), std::cos(0.3)}, 1e-14));
  EXPECT_TRUE(holds(sines, {0, 0, std::sin(3), std::sin(0.3)}, 1e-14));
  EXPECT_ERROR(nn::apply_rotary_embedding(ones({4}), ones({4}), ones({4})), "broadcast");
  EXPECT_EQ(get_device(Tree{{"x", x}}), Device::cpu());
  EXPECT_ERROR(nn::cross_entropy(ones({2, 5, 3, 3}), zeros({2, 3, 3}, DType::i64)), ".axis = 1");
}

}  // namespace
}  // namespace weft::test
