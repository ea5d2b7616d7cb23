#include "nn/loss_weight.hpp"

#include "ops/building.hpp"

namespace weft::detail {

namespace {
thread_local LossWeights* innermost_weights = nullptr;
}  // namespace

LossWeights::LossWeights() : outer_(std::exchange(innermost_weights, this)) {}

LossWeights::~LossWeights() { innermost_weights = outer_; }

void LossWeights::note(const Tensor& weight) {
  if (innermost_weights != nullptr) innermost_weights->weights_.push_back(weight);
}

std::optional<Tensor> LossWeights::only() const {
  if (weights_.size() != 1 || node_of(weights_[0]).scopes.any_closed_trace()) return {};
  return without_gradient(weights_[0]);
}

}  // namespace weft::detail
