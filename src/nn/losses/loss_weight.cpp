#include "nn/losses/loss_weight.hpp"

#include "ops/building.hpp"

namespace weft::detail {

namespace {
thread_local LossWeights* innermost_weights = nullptr;
}  // namespace

LossWeights::LossWeights() : outer_(std::exchange(innermost_weights, this)) {}

LossWeights::~LossWeights() { innermost_weights = outer_; }

void LossWeights::note(const Tensor& loss, const Tensor& weight) {
  if (innermost_weights != nullptr) innermost_weights->weights_.emplace_back(loss, weight);
}

std::optional<Tensor> LossWeights::of(const Tensor& loss) const {
  for (const auto& [mean, weight] : weights_) {
    if (&node_of(mean) == &node_of(loss)) return without_gradient(weight);
  }
  return {};
}

}  // namespace weft::detail
