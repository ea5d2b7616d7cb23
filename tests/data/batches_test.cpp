#include "weft/data/batches.hpp"
#include "support/checks.hpp"

#include <gmock/gmock.h>

#include <limits>
#include <ranges>

#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/random.hpp"

namespace weft {
namespace {

using testing::ElementsAre;
using Rows = std::vector<int>;

static_assert(std::ranges::forward_range<data::Batches<Tensor>> && std::ranges::sized_range<data::Batches<Tensor>>);

std::vector<Rows> cut(int rows, std::int64_t batch_size, const data::BatchOptions& options = {}) {
  const auto batches = data::batches(arange(rows), batch_size, options);
  std::vector<Rows> result;
  for (const Tensor& batch : batches) result.push_back(batch.to_vector<int>());
  EXPECT_EQ(std::ssize(result), batches.size());
  return result;
}

TEST(Batches, KeepTheOrderAndEndWithASmallerOne) {
  EXPECT_THAT(cut(5, 2), ElementsAre(Rows{0, 1}, Rows{2, 3}, Rows{4}));
  EXPECT_THAT(cut(4, 2), ElementsAre(Rows{0, 1}, Rows{2, 3}));
  EXPECT_THAT(cut(2, std::numeric_limits<std::int64_t>::max()), ElementsAre(Rows{0, 1}));
}

TEST(Batches, DropLastLeavesOutOnlyASmallerOne) {
  EXPECT_THAT(cut(5, 2, {.drop_last = true}), ElementsAre(Rows{0, 1}, Rows{2, 3}));
  EXPECT_THAT(cut(4, 2, {.drop_last = true}), ElementsAre(Rows{0, 1}, Rows{2, 3}));
  EXPECT_THAT(cut(1, 2, {.drop_last = true}), ElementsAre());
}

TEST(Batches, OfNoRowsAreNone) {
  EXPECT_THAT(cut(0, 2), ElementsAre());
  EXPECT_THAT(cut(0, 2, {.shuffle = random::key(0)}), ElementsAre());
}

TEST(Batches, ShuffleEveryRowOnceAndKeepRowsTogether) {
  const Tensor ids = arange(50);
  Rows seen;
  for (auto [x, y] : data::batches(std::pair{stack({ids, -ids}, 1), ids}, 8, {.shuffle = random::key(1)})) {
    EXPECT_EQ(x.to_vector<int>(), stack({y, -y}, 1).to_vector<int>());
    std::ranges::copy(y.to_vector<int>(), std::back_inserter(seen));
  }
  EXPECT_NE(seen, ids.to_vector<int>());
  EXPECT_THAT(seen, testing::UnorderedElementsAreArray(ids.to_vector<int>()));
}

TEST(Batches, TheKeyDecidesTheOrder) {
  EXPECT_EQ(cut(20, 6, {.shuffle = random::key(1)}), cut(20, 6, {.shuffle = random::key(1)}));
  EXPECT_NE(cut(20, 6, {.shuffle = random::key(1)}), cut(20, 6, {.shuffle = random::key(2)}));
}

TEST(Batches, EveryOrderIsEquallyLikely) {
  std::map<Rows, int> counts;
  for (int seed = 0; seed < 1200; ++seed) ++counts[cut(3, 3, {.shuffle = random::key(seed)}).front()];
  EXPECT_EQ(counts.size(), 6U);
  for (const auto& [order, count] : counts) EXPECT_NEAR(count, 200, 52);  // four standard deviations
}

TEST(Batches, CanBeTakenOutOfTurnAndKeepPlainValues) {
  const auto batches = data::batches(Tree{{"ids", arange(9)}, {"classes", 3}}, 4, {.shuffle = random::key(3)});
  EXPECT_EQ(batches[1].at("ids").to_vector<int>(), cut(9, 4, {.shuffle = random::key(3)})[1]);
  EXPECT_EQ(batches[2].value("classes"), Tree::Value(std::int64_t{3}));
}

TEST(Batches, NameWhatIsWrong) {
  const auto fails_with = [](const char* cause) { return testing::ThrowsMessage<Error>(testing::HasSubstr(cause)); };
  const Tensor x = zeros({4, 2});
  EXPECT_THAT([&] { data::batches(Tree{{"x", x}, {"y", zeros({3})}}, 2); },
              fails_with("'x' has shape [4, 2] and 'y' has shape [3]"));
  EXPECT_THAT([&] { data::batches(std::pair{x, scalar(1)}, 2); }, fails_with("'1' has shape []"));
  EXPECT_THAT([&] { data::batches(Tensor(), 2); }, fails_with("the dataset is undefined"));
  EXPECT_THAT([&] { data::batches(Tree{}, 2); }, fails_with("holds no tensor"));
  EXPECT_THAT([&] { data::batches(x, 0); }, fails_with("at least 1"));
  EXPECT_THAT([&] { data::batches(x, 2, {.shuffle = scalar(true)}); }, fails_with("random::key"));
  EXPECT_THAT([&] { data::batches(x, 2)[2]; }, fails_with("no batch 2"));
}

TEST(Batches, HaveSharesThatAreBalancedAndMakeUpTheWhole) {
  const Tensor rows = arange(23);
  const auto whole = data::batches(rows, 7, {.shuffle = random::key(1)});
  for (const int count : {2, 3, 9}) {
    for (std::int64_t batch = 0; batch < whole.size(); ++batch) {
      std::vector<Tensor> shares;
      for (int index = 0; index < count; ++index) {
        const auto own = data::batches(rows, 7, {.shuffle = random::key(1), .shard = {index, count}});
        EXPECT_EQ(own.size(), whole.size());
        shares.push_back(own[batch]);
      }
      EXPECT_TRUE(test::is_equal(concat(shares), whole[batch]));
      EXPECT_LE(shares.front().size() - shares.back().size(), 1);
    }
  }
  EXPECT_ERROR(data::batches(rows, 7, {.shard = {2, 2}}), "no shard 2 among 2");
}

}  // namespace
}  // namespace weft
