#include <sstream>

#include "support/checks.hpp"
#include "tensor/node.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

static_assert(!std::is_assignable_v<Tensor, Tensor>, "a[0] = t must not compile");

Tensor one_to_six() { return tensor<float>({1, 2, 3, 4, 5, 6}, {2, 3}); }

const detail::Buffer* buffer_of(const Tensor& x) { return detail::node_of(x).value.buffer.get(); }

TEST(Tensor, CopiesFromListsVectorsAndSpans) {
  std::vector<double> values{1, 2, 3};
  const Tensors made{tensor(values), tensor(std::span(values)), tensor(std::span<const double>(values))};
  values[0] = 9;
  for (const Tensor& x : made) EXPECT_TRUE(is_equal(x, tensor<double>({1, 2, 3})));
  EXPECT_EQ(tensor(std::vector<bool>{true, false}, {2, 1}).to_vector<bool>(), (std::vector<bool>{true, false}));
  EXPECT_EQ(tensor(std::vector<int>{}).spec(), (Spec{{0}, DType::i32}));
}

TEST(Tensor, FilledTensorsHaveTheDocumentedDtypes) {
  EXPECT_EQ(scalar(2.0).spec(), (Spec{{}, DType::f64}));
  EXPECT_EQ(scalar(2).dtype(), DType::i32);
  EXPECT_EQ(full({2}, 0.5).dtype(), DType::f32);
  EXPECT_EQ(full({2}, 1).dtype(), DType::i64);
  EXPECT_EQ(full({2}, true).dtype(), DType::boolean);
  EXPECT_TRUE(is_equal(full({2}, 0.1, DType::f64), tensor<double>({0.1, 0.1})));
  EXPECT_TRUE(is_equal(arange(3), tensor<std::int64_t>({0, 1, 2})));
}

TEST(Tensor, AFilledTensorNeedsNoMemoryForItsShape) {
  const Tensor huge = full({1 << 20, 1 << 20}, 3.0);
  EXPECT_EQ(huge.size(), std::int64_t{1} << 40);
  EXPECT_EQ(huge[-1][12345].item<float>(), 3);
}

TEST(Tensor, ArithmeticBroadcastsAndPromotes) {
  const Tensor a = one_to_six();
  const Tensor z = zeros({2, 3}) + ones({3}, DType::f64) * full({2, 1}, 0.5);
  EXPECT_TRUE(is_equal(z, full({2, 3}, 0.5, DType::f64)));
  EXPECT_TRUE(is_equal(matmul(a, transpose(a)) * 0.5 + 1, tensor<float>({8, 17, 17, 39.5}, {2, 2})));
}

TEST(Tensor, ReducesAnAxisSeveralOrAll) {
  const Tensor a = one_to_six();
  EXPECT_TRUE(holds(sum(a, 1) + mean(a, {0, 1}) + max(a), {15.5, 24.5}));
  EXPECT_TRUE(holds(sum(a, -1, {.keepdims = true}) + reshape(a, {2, -1}), {7, 8, 9, 19, 20, 21}));
  EXPECT_TRUE(is_equal(sum(a, std::vector<int>{}), a));
  EXPECT_TRUE(is_equal(max(scalar(2.0)), scalar(2.0)));
}

TEST(Tensor, SelectsIndexesAndJoins) {
  const Tensor a = one_to_six();
  EXPECT_TRUE(holds(where(a > 2, a, 0) + a[0] + take(a, tensor<std::int64_t>({1, 1}), 0), {5, 7, 12, 9, 12, 15}));
  EXPECT_TRUE(holds(concat({slice(a, 1, 0, 2), a}, 1), {1, 2, 1, 2, 3, 4, 5, 4, 5, 6}));
  EXPECT_TRUE(is_equal(concat({arange(2), zeros({0}), ones({1}, DType::f64)}), tensor<double>({0, 1, 1})));
}

TEST(Tensor, ANumberTakesTheTensorsDtypeUnlessItsKindIsHigher) {
  const Tensor bytes = tensor<std::uint8_t>({3});
  EXPECT_TRUE(is_equal(bytes + 1, tensor<std::uint8_t>({4})));
  EXPECT_TRUE(is_equal(bytes * 0.5, tensor<float>({1.5})));
  EXPECT_TRUE(is_equal((bytes > 0) + 1, tensor<std::int64_t>({2})));
  EXPECT_TRUE(is_equal(ones({1}, DType::f64) * 0.1, tensor<double>({0.1})));
}

TEST(Tensor, IntegersBecomeFloat32InRealFunctionsAndWidenInSums) {
  const Tensor x = tensor<std::int8_t>({100, 100, 0, 4});
  EXPECT_TRUE(is_equal(sqrt(x), tensor<float>({10, 10, 0, 2})));
  EXPECT_TRUE(is_equal(x / 8, tensor<float>({12.5, 12.5, 0, 0.5})));
  EXPECT_TRUE(is_equal(mean(x), scalar(51.0F)));
  EXPECT_TRUE(is_equal(sum(x), scalar(std::int64_t{204})));
  EXPECT_TRUE(is_equal(sum(x.to(DType::u8)), scalar(std::uint64_t{204})));
  EXPECT_TRUE(holds(x / 0, {kInfinity, kInfinity, kNaN, kInfinity}));
}

TEST(Tensor, CompoundAssignmentLeavesOtherHandlesAlone) {
  const Tensor original = tensor<float>({1, 2});
  Tensor x = original;
  x += 3;
  x *= x;
  x -= original;
  x /= 2;
  EXPECT_TRUE(holds(x, {7.5, 11.5}));
  EXPECT_TRUE(holds(original, {1, 2}));
}

TEST(Tensor, ViewsShareTheirBuffer) {
  const Tensor x = sample({4, 1, 6});
  for (const Tensor& view :
       {reshape(x, {2, 12}), transpose(x), permute_dims(x, {2, 0, 1}), broadcast_to(x, {4, 5, 6}), expand_dims(x, 0),
        squeeze(x, 1), slice(x, 2, 1, 5, 2), x[2], reshape(slice(x, 2, 0, 4), {2, 2, 2, 2})}) {
    EXPECT_EQ(buffer_of(view), buffer_of(x)) << view.spec();
  }
}

TEST(Tensor, ReshapeCopiesWhatStridesCannotDescribe) {
  EXPECT_TRUE(holds(reshape(transpose(one_to_six()), {6}), {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(holds(reshape(broadcast_to(arange(2), {2, 2}), {4}), {0, 1, 0, 1}));
}

TEST(Tensor, SlicesAsPythonDoes) {
  constexpr std::int64_t kMost = std::numeric_limits<std::int64_t>::max();
  const Tensor x = arange(5);
  EXPECT_TRUE(holds(slice(x, 0, -2, 100), {3, 4}));
  EXPECT_TRUE(holds(slice(x, 0, -100, -3), {0, 1}));
  EXPECT_TRUE(holds(slice(x, 0, 3, 1), {}));
  EXPECT_TRUE(holds(slice(x, 0, 1, 3, -1), {}));
  EXPECT_TRUE(holds(slice(x, 0, 100, -100, -2), {4, 2, 0}));
  EXPECT_TRUE(holds(slice(x, 0, 1, kMost, kMost), {1}));
  EXPECT_TRUE(holds(slice(x, 0, kMost, -kMost - 1, -kMost - 1), {4}));
}

TEST(Tensor, WorksAtTheHighestRank) {
  const Tensor x = sample(std::vector<int>(kMaxRank, 2), DType::f64);
  const Tensor strided = stored_as(Storage::column_major, x);
  EXPECT_TRUE(is_equal(strided + x, x * 2));
  EXPECT_TRUE(is_close(sum(strided, {0, 2, 4, 6, 8}), sum(x, {0, 2, 4, 6, 8})));
}

TEST(Tensor, ReadsConvertAndFollowRowMajorOrder) {
  const Tensor a = transpose(one_to_six());
  std::array<int, 6> host{};
  a.copy_to(std::span(host));
  EXPECT_EQ(host, (std::array{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(a.to(DType::f64).to_vector<double>(), (std::vector<double>{1, 4, 2, 5, 3, 6}));
  EXPECT_EQ(sum(a).item<double>(), 21);
}

TEST(Tensor, AReadOfTheWrongSizeNamesTheShape) {
  std::array<float, 5> host{};
  EXPECT_ERROR(one_to_six().item<float>(), "item", "[2, 3]");
  EXPECT_ERROR(one_to_six().copy_to(std::span(host)), "5", "[2, 3]");
}

TEST(Tensor, AnUndefinedTensorThrowsWhenUsed) {
  const Tensor undefined;
  EXPECT_FALSE(undefined.defined());
  EXPECT_THROW(undefined.shape(), Error);
  EXPECT_THROW(undefined + 1, Error);
  EXPECT_THROW(undefined.item<float>(), Error);
}

TEST(Tensor, APlaceholderInfersShapesWithoutComputing) {
  const Tensor y = tanh(matmul(placeholder({1 << 24, 784}), placeholder({784, 1 << 24}, DType::f64)));
  EXPECT_EQ(y.spec(), (Spec{{1 << 24, 1 << 24}, DType::f64}));
  EXPECT_ERROR(sum(y).item<double>(), "placeholder");
}

TEST(Printing, AlignsRowsAndEndsWithTheSpec) {
  std::ostringstream out;
  out << tensor<float>({1, -200, 3.5, 40, 5, 6}, {2, 3});
  EXPECT_TRUE(mentions(out.str(), {"-200", "3.5", "float32[2, 3]"}));
  std::istringstream lines(out.str());
  std::string first;
  std::string second;
  std::getline(lines, first);
  std::getline(lines, second);
  EXPECT_EQ(first.find(']'), second.find(']')) << out.str();
}

TEST(Printing, AbridgesALargeTensor) {
  const std::string text = to_string(reshape(arange(1'000'000), {1000, 1000}));
  EXPECT_TRUE(mentions(text, {"...", "999999", "int64[1000, 1000]"}));
  EXPECT_LT(text.size(), 1000);
  EXPECT_LT(to_string(zeros({1 << 20, 1 << 20})).size(), 1000);
}

TEST(Printing, ShowsEveryKindOfValue) {
  EXPECT_TRUE(mentions(to_string(tensor<double>({kNaN, -kInfinity, 1e-30})), {"nan", "-inf", "e-30"}));
  EXPECT_TRUE(mentions(to_string(tensor<bool>({true, false})), {"true", "false"}));
  EXPECT_TRUE(mentions(to_string(tensor<std::int8_t>({65})), {"65"}));
  EXPECT_TRUE(mentions(to_string(scalar(~std::uint64_t{0})), {"18446744073709551615", "uint64[]"}));
  EXPECT_TRUE(mentions(to_string(zeros({0, 3})), {"float32[0, 3]"}));
  EXPECT_TRUE(mentions(to_string(placeholder({2})), {"placeholder", "float32[2]"}));
}

}  // namespace
}  // namespace weft::test
