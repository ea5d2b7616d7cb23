// The op table has short loops. These are the ones that the host drives.

#include "gpu/device.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

TEST(Loops, RunWhenTooLongToBeWrittenOut) {
  const auto f = [](In in) {
    const auto loss = [&](const Tensor& rate) {
      const auto step = [&](const Tensor& y) { return std::pair{y - 1e-4 * rate * sin(y), y}; };
      return mean(scan(step, in[1], 9000).second);
    };
    return Tensors{grad(loss)(in[0])};
  };
  EXPECT_TRUE(jit_matches_cpu(f, {sample({3}, DType::f64), sample({3}, DType::f64, 1)}, 1e-10));
}

TEST(Loops, StopForEachExampleInItsOwnTime) {
  const auto root = [](const Tensor& a) {
    return while_loop([&](const Tensor& x) { return abs(x * x - a) > 1e-12; },
                      [&](const Tensor& x) { return (x + a / x) / 2; }, a, {.max_steps = 8});
  };
  const auto slopes = jit(vmap(grad(root)));
  EXPECT_ERROR(slopes(tensor<double>({4, 1e9, 1}).to(gpu())), "max_steps = 8");
  EXPECT_TRUE(holds(slopes(tensor<double>({4, 9, 0.25}).to(gpu())), {0.25, 1.0 / 6, 1}, 1e-10));
}

TEST(Loops, NeverRunTheBranchNotTaken) {
  const auto at = jit([](const Tensor& x, const Tensor& i) {
    return cond(i < 3, [&](const Tensor&) { return take(x, i); }, [&](const Tensor&) { return -sum(x); }, i);
  });
  const Tensor x = tensor<double>({1, 2, 4}).to(gpu());
  EXPECT_TRUE(holds(at(x, scalar(7)), {-7}));
  EXPECT_TRUE(holds(at(x, scalar(1)), {2}));
  EXPECT_ERROR(at(x, scalar(-9)), "-9");
}

}  // namespace
}  // namespace weft::test
