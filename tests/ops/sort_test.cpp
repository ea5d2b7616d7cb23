#include <cmath>
#include <numeric>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

constexpr SortOptions kDescending{.descending = true};

/// Compares with the standard library, on a length that is sorted by comparison and on one that is sorted by bytes.
template <class T>
void expect_stable_order(const Tensor& pool) {
  for (const std::int64_t length : {40, 3000}) {
    const Tensor x = take(pool, sample({length}, DType::i64, 0, indices_into(pool.size())));
    const std::vector<T> values = x.to_vector<T>();
    for (const bool descending : {false, true}) {
      std::vector<std::int64_t> expected(length);
      std::iota(expected.begin(), expected.end(), 0);
      std::ranges::sort(expected, [&](std::int64_t i, std::int64_t j) {
        if (std::isnan(values[i]) != std::isnan(values[j])) return std::isnan(values[j]);
        if (std::isnan(values[i]) || values[i] == values[j]) return i < j;
        return descending == (values[i] > values[j]);
      });
      EXPECT_TRUE(is_equal(argsort(x, 0, {descending}), tensor(expected))) << x.spec();
      EXPECT_TRUE(is_equal(sort(x, 0, {descending}), take(x, tensor(expected)))) << x.spec();
    }
  }
}

TEST(Sort, IsStableForEveryIntegerDtype) {
  const Tensor words = concat({random::bits(random::key(0), {50}), tensor<std::uint64_t>({0, ~0ULL, 1ULL << 63})});
  expect_stable_order<std::uint64_t>(words);
  expect_stable_order<std::int64_t>(tensor({true, false}));
  for (const DType dtype : kIntegerTypes) {
    if (dtype != DType::u64) expect_stable_order<std::int64_t>(words.to(dtype));
  }
}

TEST(Sort, TiesTheZerosAndPutsNaNLastInBothDirections) {
  const Tensor special = tensor<double>({0, -0.0, kNaN, -kNaN, kInfinity, -kInfinity, 1e-40, -1e-40, 1e-320});
  for (const DType dtype : kFloatTypes)
    expect_stable_order<double>(concat({special, sample({20}, DType::f64)}).to(dtype));
  EXPECT_TRUE(holds(sort(tensor<double>({1, kNaN, 3, 2}), 0, kDescending), {3, 2, 1, kNaN}));
}

TEST(Sort, GivesTiedElementsTheGradientsOfTheirPlaces) {
  const Function slopes = grad([](const Tensor& x) { return sum(sort(x) * arange(4)); });
  EXPECT_TRUE(holds(slopes(tensor<float>({5, 1, 5, 1})), {2, 0, 3, 1}));
  EXPECT_TRUE(holds(jit(slopes)(tensor<float>({5, 1, 5, 1})), {2, 0, 3, 1}));
}

TEST(Sort, NamesAnAxisOutOfRange) {
  EXPECT_ERROR(sort(ones({2, 3}), 2), "sort", "[2, 3]");
  EXPECT_ERROR(argsort(scalar(1)), "argsort", "[]");
}

TEST(Permutation, ReachesEachOrderEqually) {
  constexpr std::int64_t kDraws = 60'000;
  const auto draw = vmap([](const Tensor& key) { return random::permutation(key, 3); });
  const Tensor codes = matmul(draw(random::split(random::key(0), kDraws)), tensor<std::int64_t>({100, 10, 1}));
  for (const int code : {12, 21, 102, 120, 201, 210}) EXPECT_NEAR(mean(codes == code).item<double>(), 1.0 / 6, 0.008);
}

TEST(Permutation, MovesWholeSlices) {
  const Tensor x = sample({2, 500});
  const Tensor order = random::permutation(random::key(1), 500);
  EXPECT_TRUE(is_equal(sort(order), arange(500)));
  EXPECT_TRUE(is_equal(random::permutation(random::key(1), x, -1), take(x, order, 1)));
  EXPECT_EQ(random::permutation(random::key(1), 0).shape(), Shape{0});
  EXPECT_ERROR(random::permutation(random::key(1), -1), "random::permutation", "-1");
}

}  // namespace
}  // namespace weft::test
