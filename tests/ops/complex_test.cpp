#include <cmath>
#include <numbers>

#include "support/checks.hpp"
#include "support/complex_accuracy.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using namespace std::complex_literals;
using Z = std::complex<double>;

using ComplexFunction = testing::TestWithParam<ComplexCase>;

TEST_P(ComplexFunction, IsAccurateOverTheWholeRangeAndOnItsCuts) {
  for (const DType dtype : kComplexTypes) {
    const ErrorMeter::Worst worst = measure(GetParam(), dtype, 3000);
    EXPECT_LE(worst.ulps, GetParam().most_ulps) << worst.where;
  }
}

INSTANTIATE_TEST_SUITE_P(, ComplexFunction, testing::ValuesIn(complex_cases()), testing::PrintToStringParamName());

TEST(Complex, GoesInAndOutAsStdComplex) {
  const Tensor z = tensor<std::complex<float>>({{1, 2}, {3, -4}});
  EXPECT_EQ(z.dtype(), DType::c64);
  EXPECT_EQ(z.to_vector<Z>(), (std::vector{1.0 + 2i, 3.0 - 4i}));
  EXPECT_EQ(z[1].item<Z>(), 3.0 - 4i);
  EXPECT_EQ(scalar(2).item<Z>(), 2.0);
  EXPECT_EQ(to_string(z), "[1+2i, 3-4i] complex64[2]");
  EXPECT_TRUE(holds(tensor<Z>({0, 1i, 1}).to(DType::boolean), {0, 1, 1}));
  EXPECT_TRUE(mentions(to_string(make_program([](const Tensor& x) { return x * 2i; }, z)), {"0+2i"}));
}

TEST(Complex, NeverDropsAnImaginaryPartSilently) {
  const Tensor z = tensor<Z>({1i});
  EXPECT_ERROR(z.to(DType::f64), "complex128", "imaginary part", "real");
  EXPECT_ERROR(z.item<double>(), "imaginary part");
  EXPECT_ERROR(z.to_vector<int>(), "imaginary part");
  EXPECT_ERROR(full({2}, 1i, DType::f32), "imaginary part");
  EXPECT_ERROR(z > 0, "greater", "complex128");
  EXPECT_ERROR(floor(placeholder({2}, DType::c64)), "floor", "complex64");
  EXPECT_ERROR(grad(exp)(z), "grad", "complex128", "real");
  EXPECT_ERROR(jacobian(exp)(z), "jacobian", "complex128[1]");
  EXPECT_ERROR(hessian([](const Tensor& w) { return squared_norm(w); })(z), "complex128[1]");
}

TEST(Complex, NumbersTakeTheTensorsPrecision) {
  EXPECT_EQ((ones({2}) * 1i).dtype(), DType::c64);
  EXPECT_EQ((ones({2}, DType::f16) + 1i).dtype(), DType::c64);
  EXPECT_EQ((ones({2}, DType::i64) * 1i).dtype(), DType::c64);
  EXPECT_EQ((ones({2}, DType::c64) * 0.1).dtype(), DType::c64);
  EXPECT_EQ((scalar(1.0) * 0.1i).item<Z>(), 0.1i);
  EXPECT_EQ(full({2}, 1i).dtype(), DType::c64);
  EXPECT_EQ(make_complex(arange(2), 1).to_vector<Z>(), (std::vector{1i, 1.0 + 1i}));
  EXPECT_EQ(arange(2, DType::c128).to_vector<Z>(), (std::vector<Z>{0, 1}));
}

TEST(Complex, KeepsInfinitiesAndZeros) {
  const auto at = [](double re, double im) { return tensor<Z>({{re, im}}); };
  EXPECT_TRUE(is_equal(at(kInfinity, 1) * 2, at(kInfinity, 2)));
  EXPECT_TRUE(is_equal(at(1, -1) / at(0, 0), at(kInfinity, -kInfinity)));
  EXPECT_TRUE(is_equal(at(1, 1) / at(kInfinity, 1), at(0, 0)));
  EXPECT_TRUE(is_equal(sqrt(at(-kInfinity, 1)), at(0, kInfinity)));
  EXPECT_TRUE(is_equal(sqrt(at(kNaN, kInfinity)), at(kInfinity, kInfinity)));
  EXPECT_TRUE(is_equal(exp(at(-kInfinity, kInfinity)), at(0, 0)));
  EXPECT_TRUE(is_equal(exp(at(kInfinity, 0)), at(kInfinity, 0)));
  EXPECT_TRUE(is_equal(log(at(0, 0)), at(-kInfinity, 0)));
  EXPECT_TRUE(is_equal(tanh(at(kInfinity, kInfinity)), at(1, 0)));
  EXPECT_TRUE(is_equal(pow(at(0, 0), tensor<Z>({0, 2, 1.0 + 1i})), tensor<Z>({1, 0, 0})));
  EXPECT_TRUE(is_equal(pow(at(0, 1), 2), at(-1, 0)));
  EXPECT_TRUE(is_equal(pow(at(0, 2), -3), at(0, 0.125)));
  EXPECT_TRUE(is_equal(sign(at(0, 0)), at(0, 0)));
  EXPECT_TRUE(holds(abs(at(kNaN, kInfinity)), {kInfinity}));
  const Tensor odd = concat({at(0, kNaN), at(0, kInfinity), at(1, 1)});
  EXPECT_TRUE(
      holds(concat({isnan(odd), isinf(odd), isfinite(odd), odd == 1.0 + 1i}), {1, 0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1}));
}

TEST(Complex, TheGradientIsTheSlopeInEachPart) {
  const Tensor z = scalar(3.0 + 4i);
  EXPECT_TRUE(is_close(grad(abs)(z), z / 5));
  EXPECT_TRUE(is_close(grad(imag)(z), scalar(1i)));
  EXPECT_TRUE(is_close(grad([](const Tensor& w) { return real(w * w); })(z), conj(z) * 2));
  EXPECT_TRUE(is_close(jvp(exp, z, scalar(1i)).second, exp(z) * 1i));
  EXPECT_TRUE(is_equal(grad(abs)(scalar(0i)), scalar(0i)));
  EXPECT_TRUE(is_equal(hvp([](const Tensor& w) { return squared_norm(w); }, scalar(0i), z), z * 2));
  const auto guarded = [](const Tensor& w) { return real(where(w == 0, 0, log(w))); };
  EXPECT_TRUE(is_equal(grad(guarded)(scalar(0i)), scalar(0i)));
}

TEST(Complex, RealInputsGetRealDerivatives) {
  const auto f = [](const Tensors& in) {
    return matmul(in[0], in[1]) * in[0] + in[0] / in[1] + in[1] / in[0] + pow(abs(in[0]), in[1]) + exp(in[0] * 1i);
  };
  EXPECT_NO_THROW(
      check_grads(f, Tensors{sample({3}, DType::f64, 1, kPositive), sample({3}, DType::c128, 2)}, {.order = 3}));
  const auto cosine = [](const Tensor& x) { return real(exp(x * 1i)); };
  EXPECT_TRUE(holds(hessian(cosine)(scalar(0.5)), {-std::cos(0.5)}, 1e-15));
}

TEST(Complex, CheckGradsSeesAMissingConjugate) {
  const auto wrong = custom_vjp([](const Tensor& z) { return std::pair{z * z, z}; },
                                [](const Tensor& z, const Tensor& dy) { return dy * z * 2; });
  EXPECT_ERROR(check_grads(wrong, sample({3}, DType::c128), {.forward = false}), "finite differences");
}

TEST(Complex, RunsThroughLoopsAndBranches) {
  const auto f = [](const Tensors& in) {
    const auto step = [&](const Tensor& h, const Tensor& x) {
      return std::pair{tanh(matmul(h, in[0]) * 0.1 + x * 0.2), h};
    };
    const auto [last, history] = scan(step, in[1][0], in[1]);
    return cond(squared_norm(last) > 0, conj, exp, last) + sum(history, 0);
  };
  const Tensors inputs{sample({6, 6}, DType::c128, 1), sample({4, 6}, DType::c128, 2)};
  EXPECT_NO_THROW(check_grads(f, inputs));
  EXPECT_TRUE(is_close(jit(f)(inputs), f(inputs)));
}

TEST(Complex, AdamTreatsThePartsAsTwoParameters) {
  const Tensor z = sample({5}, DType::c64, 1);
  const Tensor g = sample({5}, DType::c64, 2);
  const auto two_steps = [](const Tensor& start, const Tensor& slope) {
    const auto [state, moved] = optim::update(optim::setup(optim::Adam{.lr = 0.1}, start), start, slope);
    return optim::update(state, moved, slope * 3).second;
  };
  EXPECT_TRUE(is_close(two_steps(z, g), make_complex(two_steps(real(z), real(g)), two_steps(imag(z), imag(g)))));
}

TEST(Complex, NormalNumbersHaveVarianceOne) {
  const Tensor z = random::normal(random::key(0), {100000}, DType::c128);
  EXPECT_TRUE(holds(stack({abs(mean(z)), var(z), abs(mean(z * z))}), {0, 1, 0}, 0.015));
}

}  // namespace
}  // namespace weft::test
