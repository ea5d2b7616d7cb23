// Times a training step of the `pinn` workload with its input derivatives spelled in three ways. All three are natural,
// so the ratio of the slowest to the fastest is what a user can lose by not knowing the library's insides.
//
// The exit status is 1 if their losses differ.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "timing.hpp"
#include "workloads.hpp"

namespace {

using namespace weft;
using bench::BurgersTerms;

BurgersTerms by_nested_jvp(const bench::Network& network, const Tensor& tx) {
  const Tensor along_t = broadcast_to(tensor({1.0F, 0.0F}), tx.shape());
  const Tensor along_x = broadcast_to(tensor({0.0F, 1.0F}), tx.shape());
  const auto [values, slopes] = jvp([&](const Tensor& points) { return jvp(network, points, along_x); }, tx, along_x);
  return {values.first, jvp(network, tx, along_t).second, values.second, slopes.second};
}

BurgersTerms by_vmap_of_grad(const bench::Network& network, const Tensor& tx) {
  const auto u = [&](const Tensor& t, const Tensor& x) { return network(stack({t, x}))[0]; };
  const auto at_point = [&](const Tensor& point) {
    const Tensor t = point[0], x = point[1];
    const auto u_x = grad([&](const Tensor& place) { return u(t, place); });
    return std::array{u(t, x), grad(u)(t, x), u_x(x), grad(u_x)(x)};
  };
  const auto [value, u_t, u_x, u_xx] = vmap(at_point)(tx);
  return {value, u_t, u_x, u_xx};
}

}  // namespace

int main() {
  set_num_threads(1);
  const Tree params = nn::setup(random::key(0), bench::pinn_model()).params;
  const Tree data{{"tx", 2 * random::uniform(random::key(1), {1024, 2}) - 1}};
  const std::array names{"grad of a sum", "nested jvp", "vmap of grad"};
  std::vector<bench::Step> steps;
  for (const auto spelling : {bench::by_grad_of_sum, by_nested_jvp, by_vmap_of_grad}) {
    steps.push_back(bench::pinn_with(spelling, params, data));
  }

  // The loss at step 10 checks the gradients. The tolerances are those of contest.py.
  std::vector<std::array<double, 2>> losses;
  for (const bench::Step& step : steps) {
    const auto first = step().item<double>();
    for (int count = 2; count < 10; ++count) step();
    losses.push_back({first, step().item<double>()});
  }
  const bool agree = std::ranges::all_of(losses, [&](const auto& own) {
    return std::abs(own[0] / losses[0][0] - 1) <= 1e-5 && std::abs(own[1] / losses[0][1] - 1) <= 1e-3;
  });

  const std::vector<double> seconds = bench::median_seconds_in_turns(steps);
  fmt::print("{:16}{:>12}{:>16}{:>16}\n", "spelling", "step, us", "loss 1", "loss 10");
  for (std::size_t i = 0; i < steps.size(); ++i) {
    fmt::print("{:16}{:12.1f}{:16.7g}{:16.7g}\n", names[i], seconds[i] * 1e6, losses[i][0], losses[i][1]);
  }
  fmt::print("slowest / fastest {:.2f}x{}\n", std::ranges::max(seconds) / std::ranges::min(seconds),
             agree ? "" : " (the losses differ)");
  return agree ? 0 : 1;
}
