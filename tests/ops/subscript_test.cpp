// What the rows of the op table leave out: errors, ties, masks and lengths that depend on values.

#include <iomanip>
#include <sstream>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using X = const Tensor&;

Tensor counting(const Shape& shape) { return reshape(arange(shape.elements()), shape); }

TEST(Subscripts, CountAnIntegerAmongTheTensorsAsNumPyDoes) {
  const Tensor x = counting({2, 3, 4});
  const Tensor i = tensor({3, 0});
  EXPECT_TRUE(is_equal(x(1, Slice{}, i), tensor<std::int64_t>({15, 19, 23, 12, 16, 20}, {2, 3})));
  EXPECT_TRUE(is_equal(x(Slice{}, 1, i), tensor<std::int64_t>({7, 4, 19, 16}, {2, 2})));
  EXPECT_EQ(x(Slice{}, 1, Ellipsis, i).shape(), (Shape{2, 2}));
  EXPECT_TRUE(holds(x(Slice{}, 1, Ellipsis, i), {7, 19, 4, 16}));
  EXPECT_TRUE(holds(x.at(1, Slice{}, i).set(-counting({2, 3}))(1, Slice{}, 0), {-3, -4, -5}));
}

TEST(Subscripts, UpdateWhatTheyRead) {
  const Tensor x = counting({4, 5}).to(DType::f64);
  const auto check = [&](const auto&... indices) {
    const Tensor picked = x(indices...);
    const Tensor is_picked = any(expand_dims(x, -1) == reshape(picked, {-1}), -1);
    EXPECT_TRUE(is_equal(x.at(indices...).set(-picked), where(is_picked, -x, x)));
    EXPECT_TRUE(is_equal(jit([&](X y) { return y.at(indices...).add(100); })(x), where(is_picked, x + 100, x)));
  };
  check(Slice{{}, {}, -1}, Slice{3, {}, -2});
  check(Slice{-9, 9}, NewAxis, Slice{1, {}, 3});
  check(Slice{2, 2});
  check(-1);
  check(Ellipsis, tensor({4, -5}));
  check(NewAxis, tensor({2, 0}));
  check(tensor({2, 0}), tensor({1, 1}));
  check(tensor({true, false, false, true}), Slice{1, 3});
  check(x > 12);
}

TEST(Subscripts, UpdateInTheOrderInWhichTheyRead) {
  const Tensor i = tensor({0, 1});
  const Tensor values = counting({2, 2, 1});
  EXPECT_TRUE(is_equal((0 * values).at(Slice{}, i, NewAxis, 0).set(values)(Slice{}, i, NewAxis, 0), values));
}

TEST(Subscripts, NameWhatIsWrong) {
  const Tensor x = ones({2, 3});
  EXPECT_ERROR(x(SIZE_MAX), "out of range");
  EXPECT_ERROR(dynamic_slice(x, 0, scalar(UINT64_MAX), 1), "leaves its axis");
  EXPECT_ERROR(x(0, 3), "index 3", "axis 1", "[2, 3]");
  EXPECT_ERROR(x(0, 0, 0), "3 axes", "[2, 3]");
  EXPECT_ERROR(x(Ellipsis, Ellipsis), "only one");
  EXPECT_ERROR(x(Slice{0, 1, 0}), "step");
  EXPECT_ERROR(x(ones({2})), "integer or bool");
  EXPECT_ERROR(x(tensor({true, false, true})), "mask", "[3]", "[2, 3]");
  EXPECT_ERROR(x(tensor({0, 1}), tensor({0, 1, 2})), "[2]", "[3]");
  EXPECT_ERROR(x.at(0).set(ones({2})), "[2]", "[3]");
  EXPECT_ERROR(x.at(0).set(x), "[2, 3]", "pick the shape [3]");
  // The flat position, 3, would be in range.
  EXPECT_ERROR(jit([](X y, X i) { return y(i - 3, i); })(x, scalar(3)), "index 3", "size 3");
  EXPECT_ERROR(jit([](X y) { return y(y > 0); })(x), "traced", "bound", "where");
}

TEST(Subscripts, ShareTheGradientOfATieEqually) {
  const auto f = [](X v) { return sum(tensor<double>({5, 0}).at(tensor({0, 0, 1, 0})).max(v)); };
  EXPECT_TRUE(holds(grad(f)(tensor<double>({5, 5, 1, 2})), {1.0 / 3, 1.0 / 3, 1, 0}, 1e-15));
}

TEST(DynamicSlices, RefuseAWindowThatLeavesTheAxis) {
  const auto window = jit([](X x, X start) { return dynamic_slice(x, 0, start, 2); });
  EXPECT_TRUE(holds(window(arange(5), scalar(-2)), {3, 4}));
  EXPECT_ERROR(window(arange(5), scalar(4)), "starts at 4", "0 to 3");
  EXPECT_ERROR(window(arange(5), scalar(-1)), "starts at -1");
  EXPECT_ERROR(dynamic_update_slice(ones({4, 2}), 0, scalar(0), ones({2, 3})), "[4, 2]", "[2, 3]");
}

TEST(Sets, HaveTheLengthThatTheValuesGive) {
  const Tensor x = tensor<double>({3, kNaN, -0.0, 3, 0, kNaN});
  const auto [values, indices, inverse, counts] = unique_all(x);
  EXPECT_TRUE(holds(values, {0, 3, kNaN, kNaN}));
  EXPECT_TRUE(holds(indices, {2, 0, 1, 5}));
  EXPECT_TRUE(holds(inverse, {1, 2, 0, 1, 0, 3}));
  EXPECT_TRUE(holds(counts, {2, 2, 1, 1}));
  EXPECT_TRUE(holds(nonzero(x)[0], {0, 1, 3, 5}));
  EXPECT_EQ(nonzero(zeros({2, 0}))[1].shape(), Shape{0});
  EXPECT_EQ(unique_values(zeros({0})).shape(), Shape{0});
}

TEST(Sets, NeverDropWhatExceedsTheirBound) {
  const Tensor x = tensor({4, 0, 7, 9});
  EXPECT_ERROR(jit([](X y) { return nonzero(y, 2)[0]; })(x), "3 elements", "bound of 2");
  EXPECT_ERROR(jit([](X y) { return unique_counts(y, 3).second; })(x), "4 elements", "bound of 3");
  EXPECT_ERROR(jit([](X y) { return unique_inverse(y, 3).second; })(x), "4 elements", "bound of 3");
  EXPECT_ERROR(unique_inverse(x, 0), "bound is 0");
}

TEST(Segments, GiveTheIdentityWhereEmptyAndRefuseABadNumber) {
  const Tensor x = tensor<double>({1, 2, 4});
  const Tensor segments = tensor({2, 0, 2});
  EXPECT_TRUE(holds(segment_sum(x, segments, 3), {2, 0, 5}));
  EXPECT_TRUE(holds(segment_mean(x, segments, 3), {2, kNaN, 2.5}));
  EXPECT_TRUE(holds(segment_max(x, segments, 3), {2, -kInfinity, 4}));
  EXPECT_ERROR(segment_sum(x, tensor({0, -1, 1}), 3), "segment -1", "count of 3");
}

TEST(Segments, DoNotDriftOrOverflow) {
  const Tensor segments = zeros({100'000}, DType::i64);
  const Tensor x = full({100'000}, 0.1, DType::f32);
  EXPECT_TRUE(holds(segment_sum(x, segments, 1), {10'000}));
  EXPECT_TRUE(is_equal(segment_mean(x, segments, 1), tensor<float>({0.1})));
  EXPECT_TRUE(holds(segment_mean(tensor<double>({1e308, 1e308}), tensor({0, 0}), 1), {1e308}));
}

TEST(Segments, ShareTheGradientAmongTheirRowsAlone) {
  const auto f = [](X x) { return segment_max(x, tensor({0, 0}), 1)[0]; };
  EXPECT_TRUE(holds(grad(f)(tensor<double>({-kInfinity, -kInfinity})), {0.5, 0.5}));
  EXPECT_TRUE(holds(segment_max(tensor({false, true, false}), tensor({0, 0, 1}), 3), {1, 0, 0}));
}

TEST(Interp, IsExactAtTimestampsAndOnFlatPieces) {
  EXPECT_TRUE(
      holds(interp(tensor({1'700'000'030}), tensor({1'700'000'000, 1'700'000'060}), tensor<float>({0, 60})), {30}));
  const Tensor flat = interp(linspace(0, 1, 1000), tensor<float>({0, 1}), tensor<float>({293.15, 293.15}));
  EXPECT_TRUE(is_equal(flat, full({1000}, 293.15, DType::f32)));
  const Tensor open = tensor<double>({-kInfinity, 0, 1, kInfinity});
  EXPECT_TRUE(holds(interp(tensor<double>({-1, 2}), open, tensor<double>({5, 5, 7, 7})), {5, 7}));
}

TEST(TopK, PutsNanFirstAndKeepsTheOrderOfEqualValues) {
  const Tensor x = tensor<double>({2, 7, kNaN, 7, -1});
  EXPECT_TRUE(holds(top_k(x, 3).indices, {2, 1, 3}));
  EXPECT_TRUE(holds(top_k(x, 2, 0, {.largest = false}).values, {-1, 2}));
  EXPECT_ERROR(top_k(x, 6), "6", "size 5");
}

TEST(Interp, HoldsItsEndsAndRefusesFallingKnots) {
  const Tensor knots = tensor<double>({0, 1, 1, 3});
  const Tensor heights = tensor<double>({2, 4, 10, 20});
  const Tensor x = tensor<double>({-kInfinity, 0, 0.5, 1, 2, 3, kInfinity, kNaN});
  EXPECT_TRUE(holds(interp(x, knots, heights), {2, 2, 3, 10, 15, 20, 20, kNaN}));
  EXPECT_ERROR(interp(x, flip(knots), heights), "interp", "rising");
}

TEST(Matrix, TakesItsDTypeFromItsTensors) {
  EXPECT_TRUE(is_equal(matrix({{scalar(2.0), 0.1}}), tensor<double>({2, 0.1}, {1, 2})));
  EXPECT_EQ(matrix({{ones({5}, DType::f16), 0}, {1, 2.5}}).spec(), (Spec{{5, 2, 2}, DType::f16}));
  EXPECT_TRUE(is_equal(matrix({{0.1, 1}}) * scalar(1.0), tensor<double>({0.1, 1}, {1, 2})));
  EXPECT_ERROR(matrix({{1, 2}, {3}}), "row 1", "2");
}

TEST(Printing, ObeysTheStreamsPrecision) {
  const auto printed = [](auto... settings) {
    std::ostringstream out;
    (out << ... << settings) << tensor<double>({1.0 / 3, 200});
    return out.str();
  };
  EXPECT_EQ(printed(std::setprecision(12)), "[0.333333333333,            200] float64[2]");
  EXPECT_EQ(printed(std::fixed, std::setprecision(1)), "[  0.3, 200.0] float64[2]");
}

}  // namespace
}  // namespace weft::test
