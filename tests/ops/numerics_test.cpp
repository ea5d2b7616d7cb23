#include <cfenv>

#include "support/numerics_table.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class HardInputs : public testing::TestWithParam<NumericsCase> {};

TEST_P(HardInputs, GiveTheRightResult) { EXPECT_TRUE(GetParam().holds_on(Device::cpu())); }

INSTANTIATE_TEST_SUITE_P(Each, HardInputs, testing::ValuesIn(numerics_table()), testing::PrintToStringParamName());

TEST(Numerics, LogitsThatAreNoDistributionAreAnError) {
  const auto draw = [](const Tensor& logits) { return random::categorical(random::key(0), logits); };
  EXPECT_ERROR(draw(tensor<float>({0, NAN, 1})), "categorical", "NaN");
  EXPECT_ERROR(jit(draw)(full({3}, -INFINITY)), "categorical", "-inf");
}

TEST(Numerics, ALongChainInDefaultFloat32DoesNotJoinFloat64) {
  Tensor time = zeros({});
  for (int step = 0; step < 200; ++step) time += 0.1;
  EXPECT_ERROR(time + scalar(1.0), "float32 only by default", "Tensor::to");
  EXPECT_TRUE(holds(time.to(DType::f64) + scalar(1.0), {21}, 1e-4));
}

TEST(Numerics, ADeterminantHasNoFiniteWrongDerivativeBeyondTheThird) {
  Function f = [](const Tensor& s) { return linalg::det(s * eye(4, DType::f64)); };
  for (int order = 0; order < 4; ++order) f = grad(f);
  EXPECT_FALSE(isfinite(f(scalar(0.0))).item<bool>());
  EXPECT_TRUE(holds(f(scalar(0.5)), {24}, 1e-10));
}

TEST(Numerics, AdaptiveRulesTakeTheirUsualStepsOnHugeGradients) {
  const std::vector<optim::Rule> rules{optim::Adam{},      optim::AdamW{},   optim::AMSGrad{}, optim::NAdam{},
                                       optim::OAdam{},     optim::AdaMax{},  optim::AdaGrad{}, optim::RMSProp{},
                                       optim::AdaBelief{}, optim::AdaDelta{}};
  for (const optim::Rule& rule : rules) {
    Tensor weights = zeros({3}, DType::f32);
    optim::State state = optim::setup(rule, weights);
    std::tie(state, weights) = optim::update(state, weights, tensor<float>({1e10, 1e20, 3e38}));
    EXPECT_TRUE(holds(weights / weights[0], {1, 1, 1}, 1e-4));
    const Tensor before = weights;
    std::tie(state, weights) = optim::update(state, weights, tensor<float>({1e10, 1e20, 3e38}));
    EXPECT_TRUE(all(weights < before).item<bool>());
  }
}

TEST(Numerics, EagerOpsSetOffNoTrapInSpareLanes) {
  const Tensor x = tensor<float>({1, 2, 3});
  if (feenableexcept(FE_INVALID | FE_DIVBYZERO) < 0) GTEST_SKIP() << "This processor has no traps.";
  const Tensor y = log(x / x);
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_TRUE(holds(y, {0, 0, 0}));
}

}  // namespace
}  // namespace weft::test
