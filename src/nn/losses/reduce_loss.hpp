#pragma once
// What the losses share.

#include "core/fail.hpp"
#include "ops/building.hpp"
#include "weft/nn/loss.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail {

inline Tensor reduce_loss(const Tensor& losses, nn::Reduction reduction) {
  if (reduction == nn::Reduction::none) return losses;
  return reduction == nn::Reduction::mean ? mean(losses) : sum(losses);
}

/// Reduces `formula(p, y)`, on operands of one shape and dtype. For a half type it runs in float32.
Tensor paired_loss(std::string_view caller, const Tensor& prediction, const Tensor& target, nn::Reduction reduction,
                   const std::function<Tensor(const Tensor&, const Tensor&)>& formula);

/// The logarithm of a probability, which stops at -100.
inline Tensor bounded_log(const Tensor& probability) { return maximum(log(probability), -100); }

}  // namespace weft::detail
