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

TEST(Numerics, ALongChainInDefaultFloat32IsExactOrRefused) {
  Tensor time = zeros({});
  Tensor field = zeros({100});
  for (int step = 0; step < 250; ++step) {
    time += 0.1;
    field += 0.1;
  }
  EXPECT_TRUE(holds(time + scalar(1.0), {26}, 1e-13));
  EXPECT_ERROR(field + scalar(1.0), "float32 only by default", "Tensor::to");
  EXPECT_TRUE(holds(field[0].to(DType::f64) + scalar(1.0), {26}, 1e-4));
}

TEST(Numerics, DefaultFloat32KeepsItsDigitsThroughATrace) {
  const Tensor one = scalar(1.0);
  const auto f = [&](const Tensor& x) { return x * 3 * one; };
  const auto scanned = [&](const Tensor& xs) {
    return scan([&](const Tensor& carry, const Tensor& x) { return std::pair{carry, f(x)}; }, one, xs).second;
  };
  const Tensor grid = arange(1, 3) * 0.1;
  for (const Function& g :
       {Function(jit(f)), Function(vmap(f)), Function(scanned), Function(jit(vmap(f))), Function(jit(scanned))}) {
    EXPECT_TRUE(holds(g(tensor<float>({0.1, 0.2})), {0.1F * 3, 0.2F * 3}));
    EXPECT_TRUE(holds(g(grid), {0.3, 0.6}, 1e-15));
  }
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
  feclearexcept(FE_ALL_EXCEPT);  // the x87 unit would trap on what an earlier test raised
  if (feenableexcept(FE_INVALID | FE_DIVBYZERO) < 0) GTEST_SKIP() << "This processor has no traps.";
  const Tensor y = log(x / x);
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_TRUE(holds(y, {0, 0, 0}));
}

}  // namespace
}  // namespace weft::test
