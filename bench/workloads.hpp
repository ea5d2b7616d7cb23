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
