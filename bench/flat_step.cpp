// Prints the time of a compiled training step on one flat vector, beside that of the same step on the tree.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>

#include "workloads.hpp"

namespace {

using namespace weft;

double seconds_per_step(const bench::Step& step, int steps) {
  const auto start = std::chrono::steady_clock::now();
  for (int count = 0; count < steps; ++count) step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / steps;
}

void compare(std::string_view name, const nn::Chain& model, const Loss& loss, const Tensor& x, const Tensor& y) {
  const Tree params = nn::setup(random::key(0), model).params;
  const auto [flat, rebuild] = destructure(params);
  const auto on_tree = [=](const Tree& p, const Tensor& in, const Tensor& target) {
    return loss(model(in, p, {}).first, target);
  };
  const auto on_flat = [=, rebuild = rebuild](const Tensor& p, const Tensor& in, const Tensor& target) {
    return on_tree(rebuild(p), in, target);
  };
  const std::array steps{bench::minimising(on_tree, params, x, y), bench::minimising(on_flat, flat, x, y)};

  for (const bench::Step& step : steps) step();
  const int per_turn = static_cast<int>(0.02 / seconds_per_step(steps[0], 20)) + 1;
  seconds_per_step(steps[1], 20);
  std::array<std::array<double, 51>, 2> seconds{};
  for (std::size_t round = 0; round < seconds[0].size(); ++round) {
    for (const int which : {0, 1}) seconds[which][round] = seconds_per_step(steps[which], per_turn);
  }
  for (auto& times : seconds) std::ranges::sort(times);
  const double tree = seconds[0][seconds[0].size() / 2];
  const double vector = seconds[1][seconds[1].size() / 2];
  fmt::print("{:10} tree {:7.1f} us   flat {:7.1f} us   flat / tree {:.2f}   losses {:.3g} and {:.3g}\n", name,
             tree * 1e6, vector * 1e6, vector / tree, steps[0]().item<double>(), steps[1]().item<double>());
}

}  // namespace

int main() {
  set_num_threads(1);
  const auto [x_key, y_key] = random::split<2>(random::key(1));
  compare("tiny_mlp", bench::mlp({4, 32, 32, 1}, weft::tanh), nn::mse, random::normal(x_key, {32, 4}),
          random::normal(y_key, {32, 1}));
  compare("mnist_mlp", bench::mlp({784, 256, 128, 10}, relu), nn::cross_entropy, random::normal(x_key, {128, 784}),
          random::randint(y_key, {128}, 0, 10));
}
