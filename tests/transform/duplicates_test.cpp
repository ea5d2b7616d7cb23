// Work that a traced function repeats gets one backward pass.

#include "support/checks.hpp"
#include "support/samples.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(RepeatedWork, CostsNoMoreKernelsThanSharedWork) {
  const Tensor x = sample({40, 30}, DType::f64, 1);
  const Tensor v = sample({40, 30}, DType::f64, 2);
  const auto loss = [&](bool repeats) {
    return [=](const Tensor& w, const Tensor& at) {
      const auto f = [&](const Tensor& y) { return tanh(matmul(tanh(2 * matmul(y, w)), w)); };
      const auto [value, slope] = jvp(f, at, v);
      return sum(square(slope) + sin(repeats ? f(at) : value));
    };
  };
  const Tensor w = sample({30, 30}, DType::f64, 3) / 10;
  const auto shared = jit(grad(loss(false)));
  const auto repeated = jit(grad(loss(true)));
  EXPECT_TRUE(is_close(repeated(w, x), grad(loss(true))(w, x), 1e-12));
  EXPECT_TRUE(is_close(shared(w, x), repeated(w, x), 1e-12));
  EXPECT_EQ(repeated.stats().kernels, shared.stats().kernels);
}

TEST(RepeatedWork, StaysApartIfOnlyOneCopyIsAVariable) {
  // The inner function reads the same values twice: as its argument, and as a capture.
  const auto f = [](const Tensor& x) { return grad([&](const Tensor& y) { return sin(y) * sin(x) * sin(y); })(x); };
  const double s = std::sin(0.3);
  const double c = std::cos(0.3);
  EXPECT_NEAR(jit(f)(scalar(0.3)).item<double>(), 2 * s * s * c, 1e-14);
  EXPECT_NEAR(jit(grad(f))(scalar(0.3)).item<double>(), 4 * s * c * c - 2 * s * s * s, 1e-14);
}

TEST(RepeatedWork, StaysApartIfANumberDiffers) {
  const auto f = [](const Tensor& x) { return sin(2 * x) + sin(3 * x) + sin(2 * x); };
  EXPECT_NEAR(jit(grad(f))(scalar(0.0)).item<double>(), 7, 1e-14);
}

TEST(RepeatedWork, StaysApartIfTwoViewsAreOnlyEqualForNow) {
  std::array<double, 2> host{2, 2};
  const Tensor a = view(host.data(), {});
  const Tensor b = view(&host[1], {});
  const auto slope = jit(grad([&](const Tensor& x) { return sin(x * a) + 3 * sin(x * b); }));
  for (int call = 0; call < 2; ++call) EXPECT_NEAR(slope(scalar(0.0)).item<double>(), 8, 1e-14);
  host[1] = 5;
  EXPECT_NEAR(slope(scalar(0.0)).item<double>(), 17, 1e-14);
}

TEST(CapturedViews, ChooseNoDerivativeRuleByTheirPresentValues) {
  std::array<double, 2> host{1, 1};
  const Tensor a = view(host.data(), {});
  const Tensor b = view(&host[1], {});
  const auto slope = jit(grad([&](const Tensor& x) { return abs(x - a) * abs(x - b) + x * b; }));
  for (int call = 0; call < 2; ++call) EXPECT_EQ(slope(scalar(3.0)).item<double>(), 5);
  host[1] = 0;
  for (int call = 0; call < 4; ++call) EXPECT_EQ(slope(scalar(3.0)).item<double>(), 5);
}

}  // namespace
}  // namespace weft::test
