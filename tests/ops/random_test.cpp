#include <cmath>
#include <set>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "tensor/node.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

constexpr std::int64_t kDraws = 200'000;
/// Five standard errors of the mean of `kDraws` values with unit variance.
const double kMargin = 5 / std::sqrt(kDraws);

double average(const Tensor& x) { return mean(x.to(DType::f64)).item<double>(); }

TEST(Random, ThreefryGivesRandom123sKnownAnswers) {
  // Thirteen copies of three values reach every lane, and a tail.
  const auto repeated = [](std::initializer_list<std::uint64_t> words) { return concat(Tensors(13, tensor(words))); };
  const Tensor keys = repeated({0, 0xffffffff'ffffffff, 0x13198a2e'03707344});
  const Tensor counters = repeated({0, 0xffffffff'ffffffff, 0x243f6a88'85a308d3});
  const Tensor expected = repeated({0x6b200159'99ba4efe, 0x1cb996fc'bb002be7, 0xc4923a9c'483df7a0});
  const auto threefry = [](const Tensor& key, const Tensor& counter) {
    return detail::apply(detail::Op::threefry, key.shape(), DType::u64, {key, counter});
  };
  for_each_instruction_set([&] {
    EXPECT_TRUE(is_equal(threefry(keys, counters), expected));
    EXPECT_TRUE(is_equal(jit(threefry)(keys, counters), expected));
  });
}

TEST(Random, AKeyIsAScalarThatSplitsAndFolds) {
  auto [key1, key2] = random::split<2>(random::key(42));
  const Tensor noise = random::normal(key1, {4, 3}) + random::uniform(random::fold_in(key2, 7), {4, 3}, DType::f64);
  EXPECT_EQ(key1.spec(), (Spec{{}, DType::u64}));
  EXPECT_EQ(noise.spec(), (Spec{{4, 3}, DType::f64}));
  EXPECT_TRUE(is_equal(random::fold_in(key2, 7), random::fold_in(key2, scalar(7))));
  EXPECT_EQ(random::normal(key1, {0, 3}).shape(), (Shape{0, 3}));
}

TEST(Random, TheSameKeyGivesTheSameBitsUnderEveryInstructionSet) {
  const auto draw = [](const Tensor& key) {
    return Tensors{random::bits(key, {7, 1001}), random::uniform(key, {1001}), random::uniform(key, {37}, DType::f64)};
  };
  const Tensors expected = draw(random::key(1));
  for_each_instruction_set([&] {
    EXPECT_TRUE(all_close(draw(random::key(1)), expected, 0));
    EXPECT_TRUE(all_close(jit(draw)(random::key(1)), expected, 0));
  });
}

TEST(Random, SplitFoldedAndDrawnValuesNeverCoincide) {
  std::set<std::uint64_t> seen;
  std::size_t count = 0;
  const auto note = [&](const Tensor& words) {
    for (const std::uint64_t word : words.to_vector<std::uint64_t>()) seen.insert(word);
    count += words.size();
  };
  for (const std::uint64_t seed : {0, 1, 2}) {
    const Tensor key = random::key(seed);
    note(key);
    note(random::split(key, 100));
    note(random::bits(key, {100}));
    for (int step = -50; step < 50; ++step) note(random::fold_in(key, step));
  }
  EXPECT_EQ(seen.size(), count);
}

TEST(Random, UniformHasItsMomentsAndRange) {
  for (const DType dtype : kFloatTypes) {
    const Tensor u = random::uniform(random::key(2), {kDraws}, dtype);
    EXPECT_GE(min(u).item<double>(), 0);
    EXPECT_LT(max(u).item<double>(), 1);
    for (const int power : {1, 2, 3}) EXPECT_NEAR(average(pow(u, power)), 1.0 / (power + 1), 0.3 * kMargin);
  }
}

TEST(Random, NormalHasItsMomentsAndTails) {
  for (const DType dtype : kFloatTypes) {
    const Tensor z = random::normal(random::key(3), {kDraws}, dtype);
    EXPECT_NEAR(average(z), 0, kMargin);
    EXPECT_NEAR(average(pow(z, 2)), 1, std::sqrt(2) * kMargin);
    EXPECT_NEAR(average(pow(z, 3)), 0, std::sqrt(15) * kMargin);
    EXPECT_NEAR(average(pow(z, 4)), 3, std::sqrt(96) * kMargin);
    EXPECT_NEAR(average(abs(z) > 3), 0.0027, std::sqrt(0.0027) * kMargin);
  }
}

TEST(Random, ExtremeBitsStayInRange) {
  const auto draw = [](const Tensor& key) {
    return stack({random::uniform(key, {}), isfinite(random::normal(key, {}))});
  };
  // The 24 bits that a float32 takes are all 0 under the first seed, and all 1 under the second.
  for (const auto& [seed, fraction] : {std::pair{14620119, 0.0}, {10082300, 1 - 0x1p-24}}) {
    EXPECT_TRUE(holds(draw(random::key(seed)), {fraction, 1}));
    EXPECT_TRUE(holds(jit(draw)(random::key(seed)), {fraction, 1}));
  }
}

TEST(Random, NeighboursAndRelatedKeysAreUncorrelated) {
  const Tensor key = random::key(4);
  const auto [left, right] = random::split<2>(key);
  Tensors streams;
  for (const Tensor& related : {key, random::key(5), left, right, random::fold_in(key, 0), random::fold_in(key, 1)}) {
    const Tensor z = random::normal(related, {kDraws});
    EXPECT_NEAR(average(slice(z, 0, 1, kDraws) * slice(z, 0, 0, -1)), 0, kMargin);
    for (const Tensor& earlier : streams) EXPECT_NEAR(average(z * earlier), 0, kMargin);
    streams.push_back(z);
  }
}

TEST(Random, TruncatedNormalInvertsTheDistributionFunction) {
  const Tensor key = random::key(3);
  const std::vector<double> fractions = random::uniform(key, {2000}, DType::f64).to_vector<double>();
  const auto below = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
  for (const auto& [lower, upper] :
       {std::pair{-2.0, 2.0}, {-kInfinity, kInfinity}, {-7.0, -6.0}, {-kInfinity, -30.0}}) {
    const Tensor x = random::truncated_normal(key, lower, upper, {2000}, DType::f64);
    std::vector<double> found = x.to_vector<double>();
    for (double& value : found) value = (below(value) - below(lower)) / (below(upper) - below(lower));
    EXPECT_TRUE(holds(tensor(found), fractions, 1e-12)) << lower;
    if (lower == -upper) continue;
    EXPECT_TRUE(is_equal(random::truncated_normal(key, -upper, -lower, {2000}, DType::f64), -x));
  }
}

TEST(Random, RandintReachesEachValueEqually) {
  const Tensor x = random::randint(random::key(4), {kDraws}, -2, 5, DType::i8);
  EXPECT_EQ(x.dtype(), DType::i8);
  EXPECT_TRUE(holds(mean(one_hot(x + 2, 7), 0), std::vector(7, 1.0 / 7), kMargin / 2));
}

TEST(Random, RandintScalesItsBitsWithoutRounding) {
  __extension__ using Wide = unsigned __int128;
  const Tensor key = random::key(5);
  const std::vector<std::uint64_t> words = random::bits(key, {1000}).to_vector<std::uint64_t>();
  const std::int64_t low = std::numeric_limits<std::int64_t>::min();
  for (const std::uint64_t span : {1ULL, 0xffffffffULL, 0x100000000ULL, 0xc0000000'12345677ULL, ~0ULL}) {
    const Tensor x = random::randint(key, {1000}, low, static_cast<std::int64_t>(low + span));
    const std::vector<std::uint64_t> offsets = (x - low).to_vector<std::uint64_t>();
    double carries = 0;
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::uint64_t carry = offsets[i] - static_cast<std::uint64_t>(Wide{words[i]} * span >> 64);
      ASSERT_LE(carry, 1);
      carries += static_cast<double>(carry);
    }
    // The second word carries into the result with probability span / 2^65.
    EXPECT_NEAR(carries, 1000 * std::ldexp(span, -65), 80);
  }
}

TEST(Random, BernoulliFollowsItsProbability) {
  const Tensor key = random::key(6);
  EXPECT_NEAR(average(random::bernoulli(key, 0.3, {kDraws})), 0.3, kMargin / 2);
  const Tensor shares = mean(random::bernoulli(key, tensor<float>({0, 1, 0.9}), {kDraws, 3}), 0);
  EXPECT_TRUE(holds(slice(shares, 0, 0, 2), {0, 1}));
  EXPECT_NEAR(shares[2].item<double>(), 0.9, kMargin / 2);
}

TEST(Random, CategoricalFollowsTheSoftmaxAndNeverDrawsAMaskedClass) {
  for (const DType dtype : kFloatTypes) {
    const Tensor logits = tensor<double>({-kInfinity, 0, 1, -2}, {4, 1}).to(dtype) + 1e7;
    const Tensor classes = random::categorical(random::key(7), broadcast_to(logits, {4, kDraws}), 0);
    EXPECT_TRUE(is_close(mean(one_hot(classes, 4, dtype), 0), softmax(squeeze(logits, 1)), kMargin / 2));
    EXPECT_EQ(min(classes).item<int>(), 1);
  }
}

TEST(Random, NamesParametersThatMakeNoDistribution) {
  const Tensor key = random::key(0);
  EXPECT_ERROR(random::truncated_normal(key, 2, 1, {3}), "truncated_normal", "2 and 1");
  EXPECT_ERROR(random::truncated_normal(key, 40, 50, {3}), "truncated_normal", "35");
  EXPECT_ERROR(random::randint(key, {3}, 4, 4), "randint", "[4, 4)");
  EXPECT_ERROR(random::randint(key, {3}, 0, 257, DType::u8), "randint", "uint8");
  EXPECT_ERROR(random::randint(key, {3}, -1, 1, DType::u64), "randint", "uint64");
  EXPECT_ERROR(random::bernoulli(key, 1.5, {3}), "bernoulli", "1.5");
  EXPECT_ERROR(random::bernoulli(key, ones({2, 3}), {3}), "bernoulli", "[2, 3]", "[3]");
  EXPECT_ERROR(random::categorical(key, ones({2, 0})), "categorical", "[2, 0]");
}

}  // namespace
}  // namespace weft::test
