#include <cmath>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using linalg::QrMode;

Tensor positive_definite(std::int64_t size, std::uint64_t seed = 0) {
  const Tensor x = sample({size, size}, DType::f64, seed);
  return matmul(x, transpose(x)) / std::max<std::int64_t>(size, 1) + eye(size, DType::f64);
}

/// Each function that has a derivative rule of its own, on a matrix whose symmetric part is positive definite.
const std::vector<std::pair<const char*, Function>> kFunctions{
    {"solve", [](const Tensor& a) { return linalg::solve(flip(a, 0), sin(a[1])); }},
    {"solve_triangular", [](const Tensor& a) { return linalg::solve_triangular(a, cos(a), {.upper = true}); }},
    {"inv", linalg::inv},
    {"cholesky", [](const Tensor& a) { return linalg::cholesky(a); }},
    {"qr", [](const Tensor& a) { return concat({linalg::qr(a).q, linalg::qr(a).r}); }},
    {"slogdet", [](const Tensor& a) { return linalg::slogdet(a).logabsdet; }},
    {"det", linalg::det},
};

TEST(Linalg, HasDerivativesInEveryMixOfModes) {
  const Tensor a = positive_definite(4) + sample({4, 4}, DType::f64) / 8;
  for (const auto& [name, f] : kFunctions) {
    EXPECT_NO_THROW(check_grads(f, a, {.order = 3})) << name;
    EXPECT_NO_THROW(check_grads(f, make_complex(a, sin(a * 9) / 4), {.order = 3})) << name;
  }
}

TEST(Linalg, HasTheSameHessianUnderJitAndVmap) {
  const Tensor batch = stack({positive_definite(4, 1), positive_definite(4, 2)});
  for (const auto& [name, f] : kFunctions) {
    const Function total = [&f = f](const Tensor& a) { return weighted_sum(f(a)); };
    const Tensor expected = stack({hessian(total)(batch[0]), hessian(total)(batch[1])});
    EXPECT_TRUE(is_close(jit(vmap(hessian(total)))(batch), expected, 1e-11)) << name;
    EXPECT_TRUE(is_close(hessian(jit(total))(batch[0]), expected[0], 1e-11)) << name;
  }
}

TEST(Linalg, DifferentiatesTwiceThroughAScan) {
  const Tensor batch = stack({positive_definite(4, 1), positive_definite(4, 2)});
  for (const auto& [name, f] : kFunctions) {
    const auto step = [&f = f](const Tensor& carry, const Tensor& a) { return sin(weighted_sum(f(a + carry / 9))); };
    const Function scanned = [&](const Tensor& all) { return foldl_init(step, all, scalar(0.0)); };
    const Function unrolled = [&](const Tensor& all) { return step(step(scalar(0.0), all[0]), all[1]); };
    EXPECT_TRUE(is_close(grad(scanned)(batch), grad(unrolled)(batch), 1e-11)) << name;
    EXPECT_TRUE(is_close(hvp(scanned, batch, cos(batch)), hvp(unrolled, batch, cos(batch)), 1e-10)) << name;
  }
}

TEST(Linalg, FactorsOnceForAllExamplesAndOrders) {
  const auto factorisations = [](const auto& f) {
    const std::string text = to_string(make_program(f, placeholder({5, 5}), placeholder({7, 5})));
    EXPECT_EQ(text.find("loop"), std::string::npos);
    int count = 0;
    for (auto at = text.find("linalg::lu"); at != std::string::npos; at = text.find("linalg::lu", at + 1)) ++count;
    return count;
  };
  const auto loss = [](const Tensor& a, const Tensor& b) { return sum(sin(linalg::solve(a, b))); };
  EXPECT_EQ(factorisations(vmap(hessian(loss), {.in = {std::nullopt, 0}})), 1);
}

TEST(Linalg, SolvesWithASharedMatrixOrASharedVectorUnderVmap) {
  const Tensor matrices = sample({3, 4, 4}, DType::f64);
  const Tensor vectors = sample({3, 4}, DType::f64, 1);
  EXPECT_TRUE(is_close(vmap(linalg::solve, {.in = {std::nullopt, 0}})(matrices[0], vectors),
                       transpose(linalg::solve(matrices[0], transpose(vectors)))));
  EXPECT_TRUE(is_close(vmap(linalg::solve, {.in = {0, std::nullopt}})(matrices, vectors[0]),
                       linalg::solve(matrices, vectors[0])));
}

TEST(Linalg, FactorsMultiplyBackAtEverySize) {
  for (const std::int64_t size : {0, 1, 2, 17, 130}) {
    SCOPED_TRACE(size);
    const Tensor a = sample({size, size}, DType::f64);
    const Tensor b = sample({size, 3}, DType::f64, 1);
    EXPECT_TRUE(is_close(matmul(a, linalg::solve(a, b)), b, 1e-9));
    EXPECT_TRUE(is_close(matmul(linalg::inv(a), a), eye(size, DType::f64), 1e-9));
    const Tensor lower = linalg::cholesky(positive_definite(size));
    EXPECT_TRUE(is_close(matmul(lower, transpose(lower)), positive_definite(size), 1e-12));
    const auto [sign, logabsdet] = linalg::slogdet(a);
    EXPECT_TRUE(is_close(sign * exp(logabsdet), linalg::det(a), 1e-11));
    EXPECT_TRUE(is_close(logabsdet, sum(log(abs(linalg::diagonal(linalg::qr(a).r)))), 1e-11));
  }
}

TEST(Linalg, ComplexFactorsMultiplyBack) {
  const Tensor a = make_complex(sample({70, 70}, DType::f64), sample({70, 70}, DType::f64, 1));
  const auto [q, r] = linalg::qr(a);
  EXPECT_TRUE(is_close(matmul(q, r), a, 1e-12));
  const Tensor gram = matmul(transpose(conj(a)), a);
  EXPECT_TRUE(is_close(linalg::cholesky(gram, {.upper = true}), r * expand_dims(sign(linalg::diagonal(r)), 1), 1e-9));
  EXPECT_TRUE(is_close(matmul(a, linalg::solve(a, q)), q, 1e-10));
}

TEST(Qr, IsOrthogonalForAnyShapeRankAndScale) {
  for (const Shape& shape : {Shape{5, 3}, Shape{3, 5}, Shape{0, 2}, Shape{2, 0}, Shape{110, 60}}) {
    for (const Tensor& a : {sample(shape, DType::f64), ones(shape, DType::f64), zeros(shape, DType::f64)}) {
      for (const auto& [mode, scale] : {std::pair{QrMode::reduced, 1e300}, {QrMode::complete, 1e-200}}) {
        const auto [q, r] = linalg::qr(a * scale, {.mode = mode});
        const std::int64_t width = mode == QrMode::complete ? shape[0] : std::min(shape[0], shape[1]);
        EXPECT_TRUE(is_close(matmul(transpose(q), q), eye(width, DType::f64), 1e-13)) << shape;
        EXPECT_TRUE(is_close(matmul(q, r) / scale, a, 1e-13)) << shape;
        EXPECT_TRUE(is_equal(r, triu(r)));
      }
    }
  }
}

TEST(Linalg, ABadMatrixGivesNaNAndSparesItsBatch) {
  const Tensor batch = tensor<double>({1, 2, 2, 4, 4, 0, 0, 1}, {2, 2, 2});
  const auto expect = [&](const Function& f, const std::vector<double>& values) {
    EXPECT_TRUE(holds(f(batch), values, 1e-15));
    EXPECT_TRUE(holds(jit(f)(batch), values, 1e-15));
  };
  expect(linalg::inv, {kNaN, kNaN, kNaN, kNaN, 0.25, 0, 0, 1});
  expect([](const Tensor& a) { return linalg::solve(a, zeros({2})); }, {kNaN, kNaN, 0, 0});
  expect([](const Tensor& a) { return linalg::solve_triangular(a % 2, ones({2})); }, {kNaN, kNaN, kNaN, kNaN});
  expect([](const Tensor& a) { return linalg::cholesky(a); }, {kNaN, 0, kNaN, kNaN, 2, 0, 0, 1});
  expect([](const Tensor& a) { return linalg::slogdet(a).sign; }, {0, 1});
  expect([](const Tensor& a) { return linalg::slogdet(a).logabsdet; }, {-kInfinity, std::log(4.0)});
}

TEST(SolveTriangular, NeverReadsTheOtherTriangle) {
  const Tensor a = tensor<double>({kNaN, kNaN, 3, kNaN}, {2, 2});
  EXPECT_TRUE(holds(linalg::solve_triangular(a, ones({2}), {.unitriangular = true}), {1, -2}));
}

TEST(Det, HasExactDerivativesAtSmallSingularMatrices) {
  EXPECT_TRUE(holds(grad(linalg::det)(tensor<double>({1, 2, 2, 4}, {2, 2})), {4, -2, -2, 1}));
  const Function cubic = [](const Tensor& t) { return linalg::det(t * eye(3)); };
  EXPECT_TRUE(holds(grad(grad(grad(cubic)))(scalar(0.0)), {6}));
  EXPECT_TRUE(holds(linalg::det(ones({4, 4})), {0}));
  EXPECT_TRUE(is_equal(grad(linalg::det)(ones({4, 4})), zeros({4, 4})));
}

TEST(Slogdet, DoesNotOverflow) {
  const auto [sign, logabsdet] = linalg::slogdet(eye(101) * -1e30);
  EXPECT_TRUE(holds(sign, {-1}));
  EXPECT_TRUE(holds(logabsdet, {101 * std::log(1e30)}, 1e-6));
}

TEST(Linalg, ConvertsIntegersToFloat32) {
  const Tensor a = tensor({2, 0, 0, 4}, {2, 2});
  EXPECT_TRUE(is_equal(linalg::inv(a), tensor<float>({0.5, 0, 0, 0.25}, {2, 2})));
  EXPECT_EQ(linalg::solve(a, ones({2}, DType::f64)).dtype(), DType::f64);
  EXPECT_TRUE(is_equal(linalg::matrix_power(a, 0), eye(2, DType::i32)));
  EXPECT_TRUE(is_equal(linalg::matrix_power(a, 3), tensor({8, 0, 0, 64}, {2, 2})));
}

TEST(Linalg, NamesWhatDoesNotFit) {
  const Tensor wide = sample({2, 3});
  EXPECT_ERROR(linalg::inv(wide), "linalg::inv", "[2, 3]", "square");
  EXPECT_ERROR(linalg::cholesky(ones({3})), "linalg::cholesky", "[3]");
  EXPECT_ERROR(linalg::slogdet(wide), "linalg::slogdet", "[2, 3]");
  EXPECT_ERROR(linalg::qr(ones({3})), "linalg::qr", "[3]");
  EXPECT_ERROR(linalg::solve(ones({2, 3, 3}), wide), "linalg::solve", "[2, 3, 3]", "[2, 3]", "expand_dims");
  EXPECT_ERROR(linalg::solve(ones({2, 3, 3}), ones({4, 3, 1})), "linalg::solve", "[2]", "[4]");
  EXPECT_ERROR(linalg::outer(wide, wide), "linalg::outer", "[2, 3]");
  EXPECT_ERROR(linalg::cross(wide, wide, 0), "linalg::cross", "[2, 3]");
  const auto complete = [](const Tensor& a) { return sum(linalg::qr(a, {.mode = QrMode::complete}).q); };
  EXPECT_ERROR(grad(complete)(transpose(wide)), "linalg::qr", "[3, 2]", "reduced");
}

}  // namespace
}  // namespace weft::test
