#pragma once

#include <functional>
#include <string>
#include <vector>

#include <weft/weft.hpp>

namespace bench {

/// Takes one training step, and returns the loss from before its update.
using Step = std::function<weft::Tensor()>;

/// Weft's version of the workload of the same name in peers/.
struct Workload {
  std::string name;
  Step (*start)(const weft::Tree& params, const weft::Tree& data);
};

const std::vector<Workload>& workloads();

/// Dense layers of the given widths, with `activation` after all but the last.
weft::nn::Chain mlp(const std::vector<std::int64_t>& widths, const weft::nn::Activation& activation);

weft::nn::Layer transformer_model();

/// A network's value and its derivatives, at each row (t, x) of a matrix.
struct BurgersTerms {
  weft::Tensor u, u_t, u_x, u_xx;
};
using Network = std::function<weft::Tensor(const weft::Tensor&)>;
/// One way to write those derivatives.
using Spelling = BurgersTerms (*)(const Network& network, const weft::Tensor& tx);

BurgersTerms by_grad_of_sum(const Network& network, const weft::Tensor& tx);

weft::nn::Chain pinn_model();

/// Trains `pinn_model` on the mean square of u_t + u u_x - viscosity u_xx, at the rows of "tx" in `data`.
Step pinn_with(Spelling spelling, const weft::Tree& initial, const weft::Tree& data);

inline weft::optim::Adam adam() { return {.lr = 1e-3}; }

/// Trains on the loss and the gradients that `slope(params, data...)` gives, with a step that is written with `jit` and
/// `optim::update`.
template <class Params, class... Data>
Step descending(const auto& slope, const Params& initial, const Data&... data) {
  const auto step = weft::jit([slope](const weft::optim::State& moments, const Params& params, const Data&... batch) {
    const auto [value, gradients] = slope(params, batch...);
    return std::pair{value, weft::optim::update(moments, params, gradients)};
  });
  return [step, moments = weft::optim::setup(adam(), initial), params = initial, data...]() mutable {
    auto [value, updated] = step(moments, params, data...);
    std::tie(moments, params) = std::move(updated);
    return value;
  };
}

Step minimising(const auto& loss, const auto& initial, const auto&... data) {
  return descending(weft::value_and_grad(loss), initial, data...);
}

}  // namespace bench
