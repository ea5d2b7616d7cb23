#include <cmath>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// The derivative of `f`, whose own axis comes first.
Function stacked_derivative(const Function& f) {
  return [f](const Tensor& x) {
    Tensors rows;
    for (std::int64_t i = 0; i < f(x).size(); ++i) {
      rows.push_back(grad([&](const Tensor& y) { return reshape(f(y), {-1})[i]; })(x));
    }
    return stack(rows);
  };
}

void expect_eager_and_compiled(const Function& f, const Tensor& x, const std::vector<double>& values) {
  EXPECT_TRUE(holds(f(x), values, 1e-14));
  EXPECT_TRUE(holds(jit(f)(x), values, 1e-14));
}

TEST(Prod, HasExactDerivativesAtZeros) {
  const Function gradient = grad(prod);
  expect_eager_and_compiled(gradient, tensor<double>({0, 2, 3}), {6, 0, 0});
  expect_eager_and_compiled(stacked_derivative(gradient), tensor<double>({0, 0, 3}), {0, 3, 0, 3, 0, 0, 0, 0, 0});
  // Along the diagonal the product is t^5, whose fifth derivative is the first that is not 0.
  Function f = [](const Tensor& t) { return prod(broadcast_to(t, {5})); };
  for (const double expected : {0, 0, 0, 0, 120, 0}) expect_eager_and_compiled(f = grad(f), scalar(0.0), {expected});
}

TEST(Prod, AgreesWithALoopAtEveryLength) {
  for (std::int64_t length = 0; length < 40; ++length) {
    const Tensor x = sample({length}, DType::i64, length, {1, 4});
    std::vector<std::int64_t> products{1};
    for (const std::int64_t factor : x.to_vector<std::int64_t>()) products.push_back(products.back() * factor);
    EXPECT_EQ(prod(x).item<std::int64_t>(), products.back());
    EXPECT_TRUE(is_equal(cumulative_prod(x, 0, {.include_initial = true}), tensor(products)));
  }
}

TEST(CumulativeProd, HasExactDerivativesAtZeros) {
  const Function gradient = grad([](const Tensor& x) { return sum(cumulative_prod(x)); });  // a + a b + a b c
  expect_eager_and_compiled(gradient, tensor<double>({2, 0, 3}), {1, 8, 0});
  expect_eager_and_compiled(stacked_derivative(gradient), tensor<double>({0, 0, 3}), {0, 4, 0, 4, 0, 0, 0, 0, 0});
}

TEST(CumulativeSum, KeepsItsPrecisionOverALongAxis) {
  const std::int64_t length = 3'000'000;
  const Tensor exact = arange(1, length + 1, DType::f64) * static_cast<double>(0.1F);
  EXPECT_TRUE(is_close(cumulative_sum(dense_copy(full({length}, 0.1))).to(DType::f64), exact, 2e-6));
}

TEST(CumulativeSum, CarriesAnInfinityOnlyForwards) {
  expect_eager_and_compiled([](const Tensor& x) { return cumulative_sum(x); },
                            tensor<double>({1, 2, kInfinity, 3, -kInfinity}), {1, 3, kInfinity, kInfinity, kNaN});
}

TEST(Variance, CentresBeforeSquaring) {
  const Tensor x = tensor<float>({1, 2, 3, 4}) + 1e6;
  EXPECT_TRUE(holds(var(x), {1.25}));
  EXPECT_TRUE(holds(jit([](const Tensor& y) { return var(y); })(x), {1.25}));
  EXPECT_TRUE(is_equal(var(arange(4)), scalar(1.25F)));
}

TEST(Variance, IsNaNWithoutDegreesOfFreedom) {
  EXPECT_TRUE(holds(var(ones({1}), 0, {.correction = 1}), {kNaN}));
  EXPECT_TRUE(holds(weft::std(arange(2), 0, {.correction = 3}), {kNaN}));
}

TEST(Norm, HasNoSlopeAtZeroThoughItsSquareIsSmooth) {
  const Tensor origin = tensor<double>({0, 0});
  expect_eager_and_compiled(grad(linalg::norm), origin, {0, 0});
  expect_eager_and_compiled(stacked_derivative(grad(linalg::norm)), origin, {0, 0, 0, 0});
  expect_eager_and_compiled(grad(weft::std), origin + 3, {0, 0});
  expect_eager_and_compiled(stacked_derivative(grad(squared_norm)), origin, {2, 0, 0, 2});
}

TEST(Norm, IsSmoothWhereOnlySomeElementsAreZero) {
  expect_eager_and_compiled(stacked_derivative(grad(linalg::norm)), tensor<double>({0, 2}), {0.5, 0, 0, 0});
  // (1 + t^4)^(1/4) = 1 + t^4 / 4 + ...
  Function f = [](const Tensor& t) { return linalg::norm(stack({t, ones_like(t)}), 0, {.ord = 4}); };
  for (const double expected : {0, 0, 0, 6}) expect_eager_and_compiled(f = grad(f), scalar(0.0), {expected});
}

TEST(Norm, NeitherOverflowsNorUnderflows) {
  for (const auto& [dtype, scale] :
       {std::pair{DType::f32, 1e30}, {DType::f32, 1e-30}, {DType::f64, 1e300}, {DType::f64, 1e-300}}) {
    const Tensor x = tensor<double>({3 * scale, -4 * scale}).to(dtype);
    EXPECT_TRUE(holds(linalg::norm(x) / scale, {5}, 1e-6));
    EXPECT_TRUE(holds(linalg::norm(x, 0, {.ord = 3}) / scale, {std::cbrt(91)}, 1e-6));
    EXPECT_TRUE(holds(jit(grad(linalg::norm))(x), {0.6, -0.8}, 1e-6));
  }
  EXPECT_TRUE(holds(linalg::norm(tensor<float>({5, 12})), {13}));
  EXPECT_TRUE(holds(linalg::norm(tensor<double>({1, kInfinity, 1, kNaN}, {2, 2}), 1), {kInfinity, kNaN}));
}

TEST(AddAll, GivesGadsValues) {
  const auto total = [](const Tensors& terms) { return add_all({terms[0], terms[1], scalar(3.0)}); };
  const auto [value, slopes] = value_and_grad(total)(Tensors{scalar(1.0), scalar(2.0)});
  EXPECT_TRUE(holds(value, {6}));
  EXPECT_TRUE(holds(stack(slopes), {1, 1}));
  EXPECT_TRUE(holds(grad([](const Tensor& x) { return add_all(Tensors(37, x)); })(scalar(1.0)), {37}));
}

TEST(Searchsorted, AgreesWithTheStandardLibraryAtEveryLength) {
  const Tensor values = arange(-1, 12);
  for (std::int64_t length = 0; length < 20; ++length) {
    std::vector<int> sorted = sample({length}, DType::i32, length, {0, 10}).to_vector<int>();
    std::ranges::sort(sorted);
    std::vector<double> left;
    std::vector<double> right;
    for (const int value : values.to_vector<int>()) {
      left.push_back(static_cast<double>(std::ranges::lower_bound(sorted, value) - sorted.begin()));
      right.push_back(static_cast<double>(std::ranges::upper_bound(sorted, value) - sorted.begin()));
    }
    EXPECT_TRUE(holds(searchsorted(tensor(sorted), values), left));
    EXPECT_TRUE(holds(searchsorted(flip(tensor(sorted)), values, {.side = Side::right, .sorter = flip(arange(length))}),
                      right));
  }
}

TEST(Searchsorted, PutsNaNLast) {
  const Tensor sorted = tensor<double>({1, kInfinity, kNaN, kNaN});
  const Tensor values = tensor<double>({2, kInfinity, kNaN});
  EXPECT_TRUE(holds(searchsorted(sorted, values), {1, 1, 2}));
  EXPECT_TRUE(holds(searchsorted(sorted, values, {.side = Side::right}), {1, 2, 4}));
}

TEST(Statistics, NameWhatDoesNotFit) {
  const Tensor x = sample({2, 3});
  EXPECT_ERROR(prod(x, 2), "prod", "[2, 3]");
  EXPECT_ERROR(weft::std(x, 2), "std", "[2, 3]");
  EXPECT_ERROR(linalg::norm(x, {0, 0}), "linalg::norm", "twice");
  EXPECT_ERROR(norm_except(x, 2), "norm_except", "[2, 3]");
  EXPECT_ERROR(cumulative_sum(x), "cumulative_sum", "[2, 3]", "axis");
  EXPECT_ERROR(diff(x, 0, {.n = -1}), "diff", "-1");
  EXPECT_ERROR(diff(x, 0, {.prepend = ones({3})}), "diff", "[2, 3]", "[3]");
  EXPECT_ERROR(searchsorted(x, x), "searchsorted", "[2, 3]", "vmap");
  EXPECT_ERROR(add_all({}), "add_all");
  EXPECT_ERROR(add_all({x, ones({3, 2})}), "add_all", "[2, 3]", "[3, 2]");
}

}  // namespace
}  // namespace weft::test
