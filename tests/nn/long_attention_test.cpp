#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

constexpr DType kDouble = DType::f64;

/// With all of its weights at once.
Tensor whole_attention(const Tensors& x, const nn::AttentionOptions& options) {
  return matmul(nn::attention_weights(x[0], x[1], options),
                x[2].size(-3) == 2 ? repeat(x[2], x[0].size(-3) / 2, -3) : x[2]);
}

TEST(LongAttention, HasTheValuesAndGradientsOfTheWhole) {
  struct Case {
    Shape query, key;
    nn::AttentionOptions options;
  };
  const Tensor some_rows_blocked = sample({2, 1, 370, 1}) > -1.5;
  for (const auto& [query, key, options] :
       {Case{{2, 2, 370, 3}, {2, 2, 400, 3}, {.attn_mask = some_rows_blocked}},
        {{4, 700, 3}, {2, 200, 3}, {.is_causal = true}},
        {{2, 1, 370, 3}, {2, 1, 400, 3}, {.is_causal = true, .key_count = tensor({390, 100})}},
        {{3, 370, 3}, {3, 400, 3}, {.key_count = scalar(130)}},
        {{2, 3, 150, 3}, {1, 900, 3}, {.attn_mask = sample({150, 900}, kDouble), .is_causal = true}}}) {
    const Tensors x{sample(query, kDouble, 1), sample(key, kDouble, 2), sample(key, kDouble, 3)};
    const auto blocks = [&own = options](const Tensors& in) {
      return weighted_sum(nn::scaled_dot_product_attention(in[0], in[1], in[2], own));
    };
    const auto [value, slopes] =
        value_and_grad([&own = options](const Tensors& in) { return weighted_sum(whole_attention(in, own)); })(x);
    EXPECT_TRUE(is_close(blocks(x), value, 1e-10)) << query;
    EXPECT_TRUE(all_close(jit(grad(blocks))(x), slopes, 1e-10)) << query;
  }
}

TEST(LongAttention, HasHigherDerivativesAndDropsTheSameWeightsOnTheWayBack) {
  const Tensor x = sample({1, 380, 2}, kDouble);
  const nn::AttentionOptions options{.dropout_p = 0.3, .is_causal = true, .dropout_key = random::key(0)};
  const auto f = [&](const Tensor& scales) {
    return weighted_sum(nn::scaled_dot_product_attention(x * scales[0], x + scales[1], sin(x * scales[0]), options));
  };
  check_grads(f, tensor<double>({0.7, 0.2}), {.order = 2});
}

TEST(LongAttention, MemoryGrowsWithTheLengthAlone) {
  const auto bytes_for = [](std::int64_t length) {
    const nn::MultiHeadAttention layer(64, 2);
    const auto f = [&](const Tree& params, const Tensor& x) {
      return grad([&](const Tensor& at) { return sum(square(layer(at, params, {}).first)); })(x);
    };
    return compile(f, nn::setup(random::key(0), layer).params, placeholder({length, 1, 64})).stats().arena_bytes;
  };
  EXPECT_LT(bytes_for(6000), 40'000'000U);
  EXPECT_LT(bytes_for(6000), 5 * bytes_for(1500));
}

TEST(LongAttention, MemoryGrowsWithTheLengthAloneInAPartlyFilledCache) {
  for (const double dropout : {0.0, 0.1}) {
    const auto f = [&](const Tensor& x, const Tensor& count, const Tensor& key) {
      const nn::AttentionOptions options{.dropout_p = dropout, .dropout_key = key, .key_count = count};
      return grad([&](const Tensor& at) { return sum(nn::scaled_dot_product_attention(at, at, at, options)); })(x);
    };
    EXPECT_LT(compile(f, placeholder({2, 6000, 32}), scalar(1), random::key(0)).stats().arena_bytes, 40'000'000U);
  }
}

}  // namespace
}  // namespace weft::test
