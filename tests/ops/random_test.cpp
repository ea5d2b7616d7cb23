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

}  // namespace
}  // namespace weft::test
