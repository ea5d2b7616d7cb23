#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Limits = std::numeric_limits<std::int64_t>;

TEST(Arange, TakesItsDtypeFromItsArguments) {
  EXPECT_TRUE(is_equal(arange(2, 5), tensor<std::int64_t>({2, 3, 4})));
  EXPECT_TRUE(is_equal(arange(2.5), tensor<float>({0, 1, 2})));
  EXPECT_TRUE(is_equal(arange(1, 0, -0.25), tensor<float>({1, 0.75, 0.5, 0.25})));
  EXPECT_TRUE(is_equal(arange(5, 2, DType::u8), zeros({0}, DType::u8)));
  EXPECT_EQ(arange(-3).size(), 0);
}

TEST(Arange, IsExactAtTheEndsOfInt64) {
  EXPECT_TRUE(is_equal(arange(Limits::max() - 2, Limits::max()), tensor({Limits::max() - 2, Limits::max() - 1})));
  EXPECT_TRUE(is_equal(arange(Limits::min(), Limits::max(), Limits::max()),
                       tensor<std::int64_t>({Limits::min(), -1, Limits::max() - 1})));
}

TEST(Arange, RefusesARangeWithoutEnd) {
  EXPECT_ERROR(arange(0, 3, 0), "arange", "step");
  EXPECT_ERROR(arange(kInfinity), "arange", "finite");
  EXPECT_ERROR(arange(0, kNaN), "arange");
}

TEST(Linspace, HitsBothEndsExactly) {
  const std::vector<double> values = linspace(0.1, 0.7, 50, DType::f64).to_vector<double>();
  EXPECT_EQ(values.front(), 0.1);
  EXPECT_EQ(values.back(), 0.7);
  EXPECT_TRUE(is_equal(linspace(3, 9, 1), tensor<float>({3})));
  EXPECT_EQ(linspace(3, 9, 0).shape(), Shape{0});
  EXPECT_ERROR(linspace(0, 1, -2), "linspace", "-2");
}

TEST(Diagonals, MayLieOutsideTheMatrix) {
  const Tensor x = sample({2, 3});
  for (const std::int64_t k : {std::int64_t{3}, Limits::max()}) {
    EXPECT_TRUE(is_equal(tril(x, k), x));
    EXPECT_TRUE(is_equal(triu(x, k), zeros_like(x)));
    EXPECT_TRUE(is_equal(eye(2, 3, {.k = -k}), zeros_like(x)));
    EXPECT_EQ(linalg::diagonal(x, k).shape(), Shape{0});
    EXPECT_TRUE(holds(linalg::trace(x, -k), {0}));
  }
}

TEST(Diagonals, ATriangleHidesWhatIsOutsideIt) {
  EXPECT_TRUE(holds(tril(tensor<double>({1, kNaN, 2, 3}, {2, 2})), {1, 0, 2, 3}));
}

TEST(Put, TheLastWriteWinsAndGetsTheGradient) {
  const auto overwrite = [](const Tensor& updates) { return put(zeros({2}), tensor({0, 0}), updates); };
  const auto slopes = grad([&](const Tensor& updates) { return sum(overwrite(updates)); });
  const Tensor updates = tensor<float>({3, 5});
  EXPECT_TRUE(holds(overwrite(updates), {5, 0}));
  EXPECT_TRUE(holds(jit(overwrite)(updates), {5, 0}));
  EXPECT_TRUE(holds(slopes(updates), {0, 1}));
  EXPECT_TRUE(holds(jit(slopes)(updates), {0, 1}));
}

TEST(Put, AgreesWithALoopForAnyNumberOfIndices) {
  const auto overwrite = [](const Tensor& x, const Tensor& indices) { return put(x, indices, arange(indices.size())); };
  for (const std::int64_t count : {0, 1, 2, 3, 4, 7, 8, 64, 1000}) {
    const Tensor indices = sample({count}, DType::i64, count, {0, 50});
    std::vector<double> expected(50, -1);
    for (double place = 0; const std::int64_t index : indices.to_vector<std::int64_t>()) expected[index] = place++;
    EXPECT_TRUE(holds(overwrite(full({50}, -1), indices), expected)) << count;
    EXPECT_TRUE(holds(jit(overwrite)(full({50}, -1), indices), expected)) << count;
  }
}

TEST(Put, LeavesNoTraceOfWhatItOverwrites) {
  EXPECT_TRUE(holds(put(tensor<double>({kNaN, 1}), tensor({0, 0}), tensor<double>({kInfinity, 2})), {2, 1}));
  EXPECT_TRUE(is_equal(put(full({3}, false), scalar(-1), true), tensor({false, false, true})));
  EXPECT_TRUE(is_equal(put(arange(2), scalar(0), 0.5), tensor<float>({0.5, 1})));
}

TEST(Updates, NameAnIndexOutOfRangeEagerAndCompiled) {
  using Update = Tensor (*)(const Tensor&, const Tensor&, const Operand&, std::int64_t);
  for (const auto& [name, op] :
       std::initializer_list<std::pair<std::string, Update>>{{"put:", put},
                                                             {"put_along_axis:", put_along_axis},
                                                             {"scatter_add:", scatter_add},
                                                             {"scatter_add_along_axis:", scatter_add_along_axis}}) {
    const auto update = [op = op](const Tensor& x, const Tensor& indices) { return op(x, indices, 1, 0); };
    for (const int index : {3, -4, 1 << 30}) {
      EXPECT_ERROR(update(ones({3}), tensor({0, index})), name, std::to_string(index), "size 3");
      EXPECT_ERROR(jit(update)(ones({3}), tensor({0, index})), name, std::to_string(index), "size 3");
    }
    EXPECT_ERROR(update(ones({0}), tensor({0})), name, "size 0");
    EXPECT_ERROR(update(ones({3}), ones({1})), name, "float32");
    EXPECT_ERROR(op(ones({3}), arange(2), ones({4, 2}), 0), name, "[4, 2]", "[2]");
  }
}

TEST(OneHot, NamesALabelOutOfRangeEagerAndCompiled) {
  const auto encode = [](const Tensor& labels) { return one_hot(labels, 3); };
  EXPECT_TRUE(is_equal(encode(scalar(1)), tensor<float>({0, 1, 0})));
  for (const int label : {3, -1}) {
    EXPECT_ERROR(encode(tensor({0, label})), "one_hot", std::to_string(label), "3 classes");
    EXPECT_ERROR(jit(encode)(tensor({0, label})), "one_hot", std::to_string(label), "3 classes");
  }
  EXPECT_ERROR(encode(ones({2})), "one_hot", "float32");
}

TEST(Multigate, GivesLuxsGates) {
  for (const Shape& shape : {Shape{10}, Shape{10, 1}}) {
    const auto [first, second] = multigate<2>(reshape(arange(10), shape), 0);
    EXPECT_EQ(first.rank(), shape.rank());
    EXPECT_TRUE(holds(first, {0, 1, 2, 3, 4}));
    EXPECT_TRUE(holds(second, {5, 6, 7, 8, 9}));
  }
  const auto slopes = grad([](const Tensor& x) {
    const auto [first, second, third] = multigate<3>(x, 0);
    return sum(first) + sum(square(second)) + sum(third);
  });
  const Tensor x = sample({6, 5});
  const Tensor expected = concat({ones({2, 5}), 2 * slice(x, 0, 2, 4), ones({2, 5})});
  EXPECT_TRUE(is_equal(slopes(x), expected));
  EXPECT_TRUE(is_equal(jit(slopes)(x), expected));
}

TEST(Multigate, RefusesASizeThatDoesNotDivide) {
  EXPECT_ERROR(multigate<3>(ones({2, 10})), "multigate", "[2, 10]", "3");
  EXPECT_ERROR(multigate(ones({4}), 0), "multigate");
  EXPECT_EQ(multigate<3>(ones({2, 0}))[2].shape(), (Shape{2, 0}));
}

TEST(Eachslice, RunsLuxsIdentityRecurrence) {
  const auto states = [](const Tensor& inputs) {
    Tensors all;
    for (const Tensor& x : eachslice(inputs, 1)) all.push_back(all.empty() ? x : all.back() + x);
    return concat(all);
  };
  const Tensor inputs = tensor<double>({0.5, 0, 0.7, 0.8}, {1, 4});
  EXPECT_TRUE(holds(states(inputs), {0.5, 0.5, 1.2, 2}, 1e-15));
  EXPECT_TRUE(holds(jit(states)(inputs), {0.5, 0.5, 1.2, 2}, 1e-15));
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return states(x)[1]; })(inputs), {1, 1, 0, 0}));
}

TEST(Eachslice, IsTheInverseOfStackAtEveryLength) {
  EXPECT_TRUE(eachslice(ones({0, 2})).empty());
  for (std::int64_t length = 1; length < 70; ++length) {
    const Tensor x = sample({2, length});
    EXPECT_TRUE(is_equal(stack(eachslice(x, 1), 1), x)) << length;
  }
}

TEST(Pad, ReflectsAnAxisOfOneElement) {
  EXPECT_TRUE(holds(pad(tensor({7}), {{2, 1}}, {.mode = PadMode::reflect}), {7, 7, 7, 7}));
}

TEST(Pad, FillsAnEmptyAxisOnlyWithAConstant) {
  EXPECT_TRUE(holds(pad(zeros({0}), {{1, 1}}, {.value = 4}), {4, 4}));
  EXPECT_ERROR(pad(zeros({0}), {{1, 1}}, {.mode = PadMode::wrap}), "pad", "[0]", "constant");
}

TEST(Repetition, MayGiveNothing) {
  EXPECT_EQ(repeat(ones({2, 3}), 0, 1).shape(), (Shape{2, 0}));
  EXPECT_EQ(tile(ones({2, 3}), {0, 2}).shape(), (Shape{0, 6}));
  EXPECT_TRUE(holds(roll(arange(3), Limits::min()), {2, 0, 1}));
}

TEST(Assembly, NamesWhatDoesNotFit) {
  const Tensor x = sample({2, 3});
  EXPECT_EQ(broadcast_shapes({{2, 1}, {3}, {}}), x.shape());
  EXPECT_ERROR(broadcast_arrays({x, ones({2})}), "broadcast_arrays", "[2, 3]", "[2]");
  EXPECT_ERROR(moveaxis(x, {0, 1}, 0), "moveaxis", "2 axes", "1 places");
  EXPECT_ERROR(moveaxis(x, {0, 1}, {1, -1}), "moveaxis", "twice");
  EXPECT_ERROR(flip(x, 2), "flip", "[2, 3]");
  EXPECT_ERROR(expand_dims(x, {0, 4}), "expand_dims", "4", "[2, 3]");
  EXPECT_ERROR(matrix_transpose(x[0]), "matrix_transpose", "[3]");
  EXPECT_ERROR(meshgrid({x}), "meshgrid", "[2, 3]");
  EXPECT_ERROR(tril(x[0]), "tril", "[3]");
  EXPECT_ERROR(eye(-1), "eye", "negative");
  EXPECT_ERROR(repeat(x, -1), "repeat", "-1");
  EXPECT_ERROR(repeat(x, {1, 2}, 1), "repeat", "2 counts", "[2, 3]");
  EXPECT_ERROR(tile(x, {Limits::max()}), "tile", "elements");
  EXPECT_ERROR(roll(x, {1, 2}, 0), "roll", "2 shifts");
  EXPECT_ERROR(pad(x, {{-1, 0}}), "pad", "slice");
  EXPECT_ERROR(pad(x[0], {{1, 1}, {1, 1}}), "pad", "[3]");
  EXPECT_ERROR(unstack(scalar(1)), "unstack", "[]");
}

}  // namespace
}  // namespace weft::test
