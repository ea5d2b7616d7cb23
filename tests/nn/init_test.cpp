#include <cmath>
#include <numbers>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

namespace init = nn::init;

Tensor draw(const nn::Initialiser& initialiser, const Shape& shape, DType dtype = DType::f64) {
  return initialiser(random::key(3), shape, dtype);
}

TEST(Initialisers, HaveTheSpreadOfTheirFormula) {
  struct Expected {
    nn::Initialiser initialiser;
    double mean, deviation;
    bool is_uniform;
  };
  // The fans are 300 and 600.
  const std::vector<Expected> all{
      {init::uniform, 0.5, std::sqrt(1.0 / 12), true},
      {init::normal(2, 3), 2, 3, false},
      {init::glorot_uniform, 0, std::sqrt(2.0 / 900), true},
      {init::glorot_normal({.gain = 2}), 0, 2 * std::sqrt(2.0 / 900), false},
      {init::kaiming_uniform, 0, std::sqrt(2.0 / 300), true},
      {init::kaiming_normal, 0, std::sqrt(2.0 / 300), false},
      {init::kaiming_normal({.gain = 1, .mode = init::FanMode::fan_out}), 0, std::sqrt(1.0 / 600), false}};
  for (const auto& [initialiser, centre, deviation, is_uniform] : all) {
    const Tensor standard = (draw(initialiser, {100, 50, 2, 3}) - centre) / deviation;
    EXPECT_TRUE(holds(stack({mean(standard), weft::std(standard)}), {0, 1}, 0.02));
    EXPECT_EQ(max(abs(standard)).item<double>() <= std::numbers::sqrt3, is_uniform);
  }
  EXPECT_TRUE(holds(mean(square(abs(draw(init::normal, {30000}, DType::c64)))), {1}, 0.02));
}

TEST(Initialisers, TruncateAtAbsoluteBounds) {
  const Tensor x = draw(init::truncated_normal({.mean = 1, .std = 3, .low = 0, .high = 2}), {20000});
  EXPECT_TRUE(holds(stack({min(x), mean(x), max(x)}), {0, 1, 2}, 0.01));
}

TEST(Initialisers, GiveOrthogonalRowsOrColumns) {
  const Tensor wide = nn::flatten(draw(init::orthogonal({.gain = 2}), {3, 2, 4}));
  const Tensor tall = draw(init::orthogonal, {7, 3}, DType::f32);
  EXPECT_TRUE(is_close(matmul(wide, transpose(wide)), 4 * eye(3, DType::f64)));
  EXPECT_TRUE(is_close(matmul(transpose(tall), tall), eye(3)));
  EXPECT_ERROR(draw(init::orthogonal, {4}), "orthogonal", "[4]");
}

TEST(Initialisers, ZeroTheSameShareOfEachColumn) {
  EXPECT_TRUE(holds(sum(draw(init::sparse({.sparsity = 0.25}), {10, 3}) == 0, 0), {3, 3, 3}));
}

TEST(Initialisers, MakeALayerPassItsInputOn) {
  const nn::Conv2d conv(3, 3, 3, {.padding = "same", .init_weight = init::identity, .init_bias = init::identity});
  const Tensor x = sample({2, 3, 4, 5});
  EXPECT_TRUE(is_equal(conv(x, nn::setup(random::key(0), conv).params, {}).first, x));
  EXPECT_TRUE(
      holds(matmul(draw(init::identity({.gain = 2, .shift = 1}), {3, 3}), tensor<double>({1, 2, 3})), {6, 2, 4}));
}

TEST(Initialisers, MayBeOnePerGate) {
  const nn::LSTMCell cell(1, 2, {.init_bias = {init::zeros, init::ones, init::zeros, init::constant(3)}});
  const Tree params = nn::setup(random::key(0), cell).params;
  EXPECT_TRUE(holds(params.at("bias_ih") + params.at("bias_hh"), {0, 0, 1, 1, 0, 0, 3, 3}));
  EXPECT_ERROR(nn::GRUCell(1, 2, {.init_weight = {init::zeros, init::ones}}), "init_weight", "3 gates");
}

TEST(CalculateGain, HasPyTorchsValues) {
  EXPECT_DOUBLE_EQ(nn::calculate_gain(relu), std::numbers::sqrt2);
  EXPECT_DOUBLE_EQ(nn::calculate_gain(tanh), 5.0 / 3);
  EXPECT_DOUBLE_EQ(nn::calculate_gain(leaky_relu), 1.4141428569978354);
  EXPECT_DOUBLE_EQ(nn::calculate_gain("leaky_relu", 0.2), 1.3867504905630728);
  EXPECT_DOUBLE_EQ(nn::calculate_gain("selu"), 0.75);
  EXPECT_ERROR(nn::calculate_gain(mish), "mish");
}

}  // namespace
}  // namespace weft::test
