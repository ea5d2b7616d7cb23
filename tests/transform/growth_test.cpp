// Programs whose cost once grew faster than their size. The tests check results and counts, and not times.

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(Growth, OverlappingFramesShareAFewJoins) {
  const auto energy = [](std::int64_t hop) -> Function {
    return [=](const Tensor& x) {
      Tensors frames;
      for (std::int64_t start = 0; start + 40 <= x.size(); start += hop)
        frames.push_back(sum(square(slice(x, 0, start, start + 40))));
      return add_all(frames);
    };
  };
  const std::vector operations = make_program(grad(energy(20)), placeholder({2000})).operations();
  EXPECT_LE(std::ranges::count_if(operations, [](const Operation& op) { return op.spec.shape == Shape{2000}; }), 5);
  check_grads(energy(1), sample({100}, DType::f64), {.order = 1});
}

TEST(Growth, ADerivativeReachesTheEndOfALongChainOfCarries) {
  const auto last = [](const Tensor& x) {
    Tensors start(200, zeros_like(x));
    start[0] = x;
    const auto shift = [](Tensors stages) {
      std::ranges::rotate(stages, stages.end() - 1);
      return std::pair{stages, std::tuple<>()};
    };
    return scan(shift, start, 199).first.back() * 3;
  };
  EXPECT_TRUE(holds(jvp(last, scalar(1.0), scalar(1.0)).second, {3}));
}

TEST(Growth, CopiesOfAWideTreeGrowApart) {
  Tree wide;
  for (int child = 0; child < 100; ++child) wide.set("w" + std::to_string(child), scalar(child));
  Tree copy = wide;
  copy.set("own.x", scalar(-1));
  wide.set("other", scalar(-2));
  EXPECT_TRUE(holds(copy.at("own.x") + wide.at("other") + copy.at("w70"), {67}));
  EXPECT_FALSE(wide.contains("own") || copy.contains("other"));
}

}  // namespace
}  // namespace weft::test
