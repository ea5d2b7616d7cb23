#include <cmath>

#include "gpu/device.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

/// One of each kind of kernel that loads, moves or stores elements.
Tensors every_kind_of_kernel(In in) {
  const Tensor& x = in[0];
  const auto step = [](const Tensor& carry, const Tensor& row) { return std::pair{carry * 0.5 + row, carry}; };
  const auto loss = [&](const Tensor& y) { return weighted_sum(tanh(take(slice(y, 1, 1, 4), in[1], 0) * 0.25)); };
  return {matmul(x, transpose(x)) + 1,
          sum(x, 0),
          concat({x, full_like(x, 3)}, 1),
          grad(loss)(x),
          scan(step, x[0], x).second,
          where(x == x[0], x, 2),
          abs(x) > 1};
}

using StoredDType = testing::TestWithParam<DType>;

TEST_P(StoredDType, GivesTheCpusResults) {
  const Tensors inputs{sample({9, 5}, GetParam()), sample({12}, DType::i64, 1, indices_into(9))};
  EXPECT_TRUE(jit_matches_cpu(every_kind_of_kernel, inputs, tolerance_of(GetParam())));
  const auto few = [](In in) { return Tensors{in[0] * in[0], sum(in[0])}; };
  EXPECT_TRUE(eager_matches_cpu(few, inputs, tolerance_of(GetParam())));
}

INSTANTIATE_TEST_SUITE_P(, StoredDType, testing::Values(DType::f16, DType::bf16, DType::c64, DType::c128),
                         testing::PrintToStringParamName());

TEST(HalfTypes, RoundAsOnTheCpu) {
  // Numbers of 12 digits, among which are ties, at every exponent of float16 and beyond.
  const Tensor grid = arange(-4096, 4096, DType::f32) * expand_dims(pow(2, arange(-40, 8, DType::f32)), 1);
  const auto rounded = [](In in) {
    return Tensors{in[0].to(DType::f16).to(DType::f32), in[0].to(DType::bf16).to(DType::f32)};
  };
  EXPECT_TRUE(
      jit_matches_cpu(rounded, {concat({reshape(grid, {-1}), tensor<float>({INFINITY, NAN, 65519, 65520})})}, 0));
}

TEST(ComplexFunctions, GiveTheCpusResults) {
  const auto f = [](In in) {
    const Tensor& z = in[0];
    return Tensors{sqrt(z), log(z), asinh(z), 1 / z, pow(z, conj(z)), sin(z) * std::complex(0.0, 2.0)};
  };
  EXPECT_TRUE(jit_matches_cpu(f, {sample({50}, DType::c64)}, tolerance_of(DType::c64)));
}

}  // namespace
}  // namespace weft::test
