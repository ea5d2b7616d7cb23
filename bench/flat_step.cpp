// Prints the time of a compiled training step on one flat vector, beside that of the same step on the tree.

#include <fmt/core.h>

#include "timing.hpp"
#include "workloads.hpp"

namespace {

using namespace weft;

void compare(std::string_view name, const nn::Chain& model, const Loss& loss, const Tensor& x, const Tensor& y) {
  const Tree params = nn::setup(random::key(0), model).params;
  const auto [flat, rebuild] = destructure(params);
  const auto on_tree = [=](const Tree& p, const Tensor& in, const Tensor& target) {
    return loss(model(in, p, {}).first, target);
  };
  const auto on_flat = [=, rebuild = rebuild](const Tensor& p, const Tensor& in, const Tensor& target) {
    return on_tree(rebuild(p), in, target);
  };
  const std::vector steps{bench::minimising(on_tree, params, x, y), bench::minimising(on_flat, flat, x, y)};

  const std::vector<double> seconds = bench::median_seconds_in_turns(steps);
  const double tree = seconds[0], vector = seconds[1];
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
