#pragma once

// A loss over labels is a mean over those that count. To average it over batches or ranks, each must count by those.

#include <optional>

#include "weft/tensor/tensor.hpp"

namespace weft::detail {

/// Gathers the denominators of the means that losses take on this thread while it lives.
class LossWeights {
 public:
  LossWeights();
  LossWeights(const LossWeights&) = delete;
  LossWeights& operator=(const LossWeights&) = delete;
  ~LossWeights();

  static void note(const Tensor& loss, const Tensor& weight);

  /// Empty unless `loss` is itself such a mean. In a sum of losses, the other terms do not count by that weight.
  std::optional<Tensor> of(const Tensor& loss) const;

 private:
  LossWeights* outer_;
  mutable std::vector<std::pair<Tensor, Tensor>> weights_;
};

}  // namespace weft::detail
