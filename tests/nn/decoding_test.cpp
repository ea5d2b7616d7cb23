// What a decoder needs: a cache that is partly filled, grouped queries, and large weights that are stored once.

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(Decoding, KeysBeyondTheCountMayHoldAnything) {
  const Tensor q = sample({2, 4, 3, 5}, DType::f64, 1), k = sample({2, 2, 150, 5}, DType::f64, 2);
  const Tensor v = sample({2, 2, 150, 6}, DType::f64, 3), place = reshape(arange(150), {150, 1});
  for (const bool is_causal : {false, true}) {
    const auto f = [&](const Tensors& in, const Tensor& count) {
      return weighted_sum(
          nn::scaled_dot_product_attention(in[0], in[1], in[2], {.is_causal = is_causal, .key_count = count}));
    };
    const auto compiled = jit(value_and_grad(f));
    for (const std::int64_t count : {3, 64, 65, 128, 150}) {
      const auto plainly = [&](const Tensors& in) {
        const auto used = [&](const Tensor& x) { return repeat(slice(x, 2, 0, count), 2, 1); };
        const Tensor mask = arange(count) <= reshape(arange(3), {3, 1}) + (is_causal ? count - 3 : count);
        return weighted_sum(nn::scaled_dot_product_attention(in[0], used(in[1]), used(in[2]), {.attn_mask = mask}));
      };
      const auto [expected, slopes] = value_and_grad(plainly)(Tensors{q, k, v});
      const Tensors unfilled{q, where(place < count, k, kNaN), where(place < count, v, kInfinity)};
      const auto [found, found_slopes] = compiled(unfilled, scalar(count));
      EXPECT_TRUE(is_close(found, expected, 1e-12)) << count;
      EXPECT_TRUE(all_close(found_slopes, slopes, 1e-12)) << count;
    }
    EXPECT_ERROR(f({q, k, v}, scalar(151)), "key_count is 151");
  }
}

TEST(Decoding, EachExampleMayHaveItsOwnCount) {
  const Tensor q = sample({3, 2, 1, 4}), k = sample({3, 2, 70, 4}, DType::f32, 1), count = tensor<int>({0, 66, 5});
  const Tensor mask = arange(70) < reshape(count, {3, 1, 1, 1});
  EXPECT_TRUE(is_close(nn::scaled_dot_product_attention(q, k, k, {.key_count = count}),
                       nn::scaled_dot_product_attention(q, k, k, {.attn_mask = mask})));
}

TEST(Decoding, AStepNeverCopiesItsCache) {
  const auto step = [](const Tensor& cache, const Tensor& length, const Tensor& q, const Tensor& k) {
    const Tensor next = dynamic_update_slice(cache, 1, length, k);
    return std::pair{next, nn::scaled_dot_product_attention(q, next, next, {.key_count = length + 1})};
  };
  const Executable compiled = compile(step, placeholder({2, 8192, 16}), placeholder({}, DType::i64),
                                      placeholder({8, 1, 16}), placeholder({2, 1, 16}));
  EXPECT_LT(compiled.stats().arena_bytes, 8192 * 16);
}

TEST(Decoding, HalfWeightsAreWidenedInsideTheProduct) {
  for (const DType half : kHalfTypes) {
    for (const auto [rows, depth, columns] : {std::array{1, 300, 517}, {3, 1025, 130}, {40, 200, 333}}) {
      for (const Storage storage : {Storage::row_major, Storage::column_major}) {
        const Tensor w = stored_as(storage, sample({depth, columns}, half)), x = sample({rows, depth});
        const Tensor expected = matmul(x.to(DType::f64), w.to(DType::f64)).to(DType::f32);
        const auto f = [](const Tensor& weights, const Tensor& in) { return matmul(in, weights); };
        for_each_instruction_set([&] {
          EXPECT_TRUE(is_close(jit(f)(w, x), expected, 2e-4));
          Executable compiled = compile(f, w, x);
          std::vector<float> found(expected.size());
          compiled.run({x.to_vector<float>()}, {found}).check();
          EXPECT_TRUE(is_close(tensor(found, expected.shape()), expected, 2e-4));
          EXPECT_TRUE(rows > 1 || std::cmp_less(compiled.stats().arena_bytes, w.size()));
        });
      }
    }
  }
}

TEST(Decoding, ExecutablesShareTheirWeightsButPublishApart) {
  const auto f = [](const Tensor& w, const Tensor& x) { return sum(tanh(matmul(x, w))); };
  const Tensor w = sample({512, 512}) / 30;
  Executable first = compile(f, w, placeholder({24, 512}));
  const std::int64_t before = memory_stats().bytes_in_use;
  Executable second = compile(f, w, placeholder({48, 512}));
  EXPECT_LT(memory_stats().bytes_in_use - before, w.size() * 2);

  second.publish(-w);
  const Tensor x = sample({48, 512}, DType::f32, 1);
  const std::vector<float> values = x.to_vector<float>();
  std::array<float, 1> a{}, b{};
  first.run({{values.data(), 24 * 512}}, {a}).check();
  second.run({values}, {b}).check();
  EXPECT_TRUE(holds(f(w, slice(x, 0, 0, 24)), {a[0]}, 1e-3));
  EXPECT_TRUE(holds(f(-w, x), {b[0]}, 1e-3));
}

}  // namespace
}  // namespace weft::test
