#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class OpErrors : public testing::Test {
 protected:
  Tensor x_ = sample({2, 3});
};

TEST_F(OpErrors, NameShapesThatDoNotBroadcast) {
  EXPECT_ERROR(x_ + ones({4}), "add", "[2, 3]", "[4]");
  EXPECT_ERROR(maximum(x_, ones({3, 3})), "maximum", "[2, 3]", "[3, 3]");
  EXPECT_ERROR(where(x_ > 0, ones({5}), 0), "where", "[2, 3]", "[5]");
  EXPECT_ERROR(broadcast_to(x_, {3}), "broadcast_to", "[2, 3]", "[3]");
  EXPECT_ERROR(broadcast_to(x_, {2, 1}), "broadcast_to", "[2, 3]", "[2, 1]");
}

TEST_F(OpErrors, NameMatricesThatDoNotMultiply) {
  EXPECT_ERROR(matmul(x_, ones({4, 5})), "matmul", "[2, 3]", "[4, 5]");
  EXPECT_ERROR(matmul(x_, ones({2})), "matmul", "[2, 3]", "[2]");
  EXPECT_ERROR(matmul(ones({2, 3, 4}), ones({5, 4, 3})), "matmul", "2", "5");
  EXPECT_ERROR(matmul(x_, scalar(1.0F)), "matmul", "[]");
  EXPECT_ERROR(matmul(placeholder({2, 3}), placeholder({4, 5})), "matmul", "[2, 3]", "[4, 5]");
}

TEST_F(OpErrors, NameAnAxisOutOfRange) {
  EXPECT_ERROR(sum(x_, 7), "sum", "7", "[2, 3]");
  EXPECT_ERROR(mean(x_, -7), "mean", "-7", "[2, 3]");
  EXPECT_ERROR(argmax(x_, 7), "argmax", "7");
  EXPECT_ERROR(softmax(x_, 7), "softmax", "7");
  EXPECT_ERROR(slice(x_, 7, 0, 1), "slice", "7");
  EXPECT_ERROR(expand_dims(x_, 7), "expand_dims", "7");
  EXPECT_ERROR(concat({x_, x_}, 7), "concat", "7");
  EXPECT_ERROR(stack({x_, x_}, 7), "stack", "7");
  EXPECT_ERROR(take(x_, arange(1), 7), "take", "7");
  EXPECT_ERROR(x_.size(7), "7", "[2, 3]");
}

TEST_F(OpErrors, RefuseARepeatedOrMissingAxis) {
  EXPECT_ERROR(sum(x_, {1, -1}), "sum");
  EXPECT_ERROR(permute_dims(x_, {0, 0}), "permute_dims");
  EXPECT_ERROR(permute_dims(x_, {0}), "permute_dims", "[2, 3]");
}

TEST_F(OpErrors, NameAViewThatCannotBeMade) {
  EXPECT_ERROR(reshape(x_, {4, 2}), "reshape", "[2, 3]", "[4, 2]");
  EXPECT_ERROR(reshape(x_, {4, -1}), "reshape", "[2, 3]", "[4, -1]");
  EXPECT_ERROR(reshape(x_, {-1, -1}), "reshape", "-1");
  EXPECT_ERROR(reshape(x_, {-2, -3}), "reshape", "-2");
  EXPECT_ERROR(reshape(zeros({0, 3}), {0, -1}), "reshape");
  EXPECT_ERROR(squeeze(x_, 1), "squeeze", "[2, 3]");
  EXPECT_ERROR(slice(x_, 0, 0, 1, 0), "slice", "step");
  EXPECT_ERROR(x_[5], "5", "2");
  EXPECT_ERROR(x_[-3], "-3", "2");
  EXPECT_THROW(scalar(1.0)[0], Error);
}

TEST_F(OpErrors, NamePartsThatDoNotJoin) {
  EXPECT_ERROR(concat({x_, ones({2, 4})}), "concat", "[2, 3]", "[2, 4]");
  EXPECT_ERROR(concat({x_, ones({3})}), "concat", "[2, 3]", "[3]");
  EXPECT_ERROR(stack({x_, ones({1, 3})}), "stack", "[2, 3]", "[1, 3]");
  EXPECT_ERROR(concat({}), "concat");
  EXPECT_ERROR(stack({}), "stack");
}

TEST_F(OpErrors, RefuseTheExtremeOfAnEmptyAxis) {
  EXPECT_ERROR(max(zeros({0, 3}), 0), "max", "[0, 3]");
  EXPECT_ERROR(min(zeros({0})), "min", "[0]");
  EXPECT_ERROR(argmax(zeros({3, 0}), 1), "argmax", "[3, 0]");
}

TEST_F(OpErrors, NameAWrongDtype) {
  EXPECT_ERROR(where(x_, 1, 0), "where", "bool", "float32");
  EXPECT_ERROR(take(x_, ones({1})), "take", "float32");
  EXPECT_ERROR(take_along_axis(x_, x_), "take_along_axis", "float32");
  EXPECT_ERROR(random::uniform(random::key(0), {2}, DType::i32), "uniform", "int32");
  EXPECT_ERROR(random::normal(x_, {2}), "key", "float32[2, 3]");
}

TEST_F(OpErrors, NameAnIndexOutOfRangeEagerAndCompiled) {
  const auto pick = [](const Tensor& x, const Tensor& indices) { return take(x, indices, 1); };
  const auto compiled = jit(pick);
  for (const std::int64_t index :
       {std::int64_t{3}, std::int64_t{-4}, std::int64_t{1} << 40, std::numeric_limits<std::int64_t>::min()}) {
    // The first position is in a whole vector, and the last in a tail.
    for (const std::size_t position : {0, 36}) {
      std::vector<std::int64_t> indices(37);
      indices[position] = index;
      EXPECT_ERROR(pick(x_, tensor(indices)), "take", std::to_string(index), "3");
      EXPECT_ERROR(compiled(x_, tensor(indices)), "take", std::to_string(index), "3");
    }
  }
  EXPECT_TRUE(is_equal(compiled(x_, ones({37}, DType::i64)), pick(x_, ones({37}, DType::i64))));
  EXPECT_ERROR(take_along_axis(x_, tensor<int>({0, 17}, {2, 1})), "take_along_axis", "17");
}

TEST_F(OpErrors, RefuseAnUnsignedIndexThatWouldWrapToANegativeOne) {
  EXPECT_ERROR(take(x_, tensor<std::uint64_t>({std::numeric_limits<std::uint64_t>::max()})), "take");
}

TEST_F(OpErrors, RefuseAnyIndexIntoAnEmptyAxis) {
  const auto pick = [](const Tensor& x, const Tensor& indices) { return take(x, indices); };
  EXPECT_ERROR(pick(zeros({0, 3}), arange(2)), "take");
  EXPECT_ERROR(jit(pick)(zeros({0, 3}), arange(2)), "take");
}

TEST_F(OpErrors, NameALabelOutOfRangeEagerAndCompiled) {
  for (const int label : {3, 17, -1}) {
    const Tensor labels = tensor<int>({0, label});
    EXPECT_ERROR(nn::cross_entropy(x_, labels), "label", std::to_string(label), "3");
    const Loss loss = nn::cross_entropy;
    EXPECT_ERROR(jit(loss)(x_, labels), "label", std::to_string(label), "3");
    EXPECT_ERROR(jit(grad(loss))(x_, labels), "label", std::to_string(label), "3");
  }
}

TEST_F(OpErrors, NameATargetOfTheWrongShape) {
  EXPECT_ERROR(nn::mse(ones({4, 1}), ones({4})), "mse", "[4, 1]", "[4]");
  EXPECT_ERROR(nn::cross_entropy(x_, zeros({5}, DType::i64)), "cross_entropy", "[2, 3]", "[5]");
  EXPECT_ERROR(nn::cross_entropy(x_, zeros({2})), "cross_entropy", "[2, 3]", "[2]");
}

TEST_F(OpErrors, NameAShapeThatCannotExist) {
  EXPECT_ERROR(zeros({2, -3}), "[2, -3]");
  EXPECT_ERROR(zeros({std::int64_t{1} << 40, std::int64_t{1} << 40}), "1099511627776");
  EXPECT_ERROR(tensor<float>({1, 2, 3, 4, 5}, {2, 3}), "5", "[2, 3]");
  EXPECT_ERROR(expand_dims(ones(std::vector<int>(kMaxRank, 1)), 0), std::to_string(kMaxRank));
}

TEST_F(OpErrors, ReportAResultTooLargeForMemory) { EXPECT_ERROR(arange(std::int64_t{1} << 50), "memory"); }

}  // namespace
}  // namespace weft::test
