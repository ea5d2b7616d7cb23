#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using X = const Tensor&;

Tensor energy(X x, int power, X stiffness) { return sum(stiffness * pow(x, power)); }

TEST(ChosenArguments, GetTheirOwnGradients) {
  const Tensor x = tensor<double>({1, 2});
  const Tensor stiffness = tensor<double>({3, 5});
  EXPECT_TRUE(holds(grad<2>(energy)(x, 3, stiffness), {1, 8}));
  const auto [value, slopes] = value_and_grad<0, 2>(energy)(x, 3, stiffness);
  EXPECT_TRUE(holds(value, {43}));
  EXPECT_TRUE(holds(std::get<0>(slopes), {9, 60}));
  EXPECT_TRUE(holds(std::get<1>(slopes), {1, 8}));
  EXPECT_TRUE(holds(hessian<0, 2>(energy)(x, 3, stiffness).at("0.1"), {3, 0, 0, 12}));
}

TEST(ChosenArguments, LineariseAPlantInItsStateAndItsForce) {
  const auto step = [](X x, X force) { return x * x + 0.1 * sin(force); };
  const Tensor same = tensor<double>({0, 2});
  const auto [a, b] = jit(jacobian<0, 1>(step))(same, same);
  EXPECT_TRUE(holds(a, {0, 0, 0, 4}));
  EXPECT_TRUE(holds(b, {0.1, 0, 0, 0.1 * std::cos(2)}, 1e-15));
  EXPECT_TRUE(is_close(value_and_jacobian<1>(step, {.mode = Mode::forward})(same, same).second, b, 1e-15));
}

TEST(ChosenArguments, AreNotLinkedByATie) {
  const Tensor same = tied(scalar(2.0));
  const auto [by_x, by_y] = grad<0, 1>([](X x, X y) { return x * x * y; })(same, same);
  EXPECT_TRUE(holds(by_x, {8}));
  EXPECT_TRUE(holds(by_y, {4}));
}

TEST(ForLoop, NamesWhatIsWrong) {
  const auto same = [](X /*k*/, X x) { return x; };
  EXPECT_ERROR(for_loop(scalar(2.5), same, ones({2})), "for_loop", "one integer");
  EXPECT_ERROR(for_loop(scalar(-1), same, ones({2})), "for_loop", "-1");
  EXPECT_ERROR(for_loop(scalar(2), [](X /*k*/, X x) { return sum(x); }, ones({2})), "for_loop", "[2]");
}

TEST(ForLoop, CountsItsSteps) {
  const auto add_power = [](X base) { return [base](X k, X total) { return total + pow(base, k); }; };
  EXPECT_TRUE(holds(grad([&](X base) { return for_loop(4, add_power(base), scalar(0.0)); })(scalar(2.0)), {17}));
  const auto series = jit([&](X count) { return for_loop(count, add_power(scalar(2.0)), scalar(0.0)); });
  EXPECT_TRUE(holds(series(scalar(5)), {31}));
  EXPECT_TRUE(holds(series(scalar(0)), {0}));
}

TEST(Compile, TakesAFunctionWithoutWeights) {
  Executable plant = compile([](X x, X force) { return x + 2 * force; }, placeholder({2}), placeholder({2}));
  const std::array<float, 2> x{1, 2};
  std::array<float, 2> next{};
  plant.run({x, x}, {next}).check();
  EXPECT_EQ(next, (std::array<float, 2>{3, 6}));
}

}  // namespace
}  // namespace weft::test
