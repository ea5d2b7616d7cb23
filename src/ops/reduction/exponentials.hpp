#pragma once

// What `softmax`, `logsumexp` and their relatives share.

#include "weft/ops/reduction.hpp"

namespace weft::detail {

/// The largest element of `x` over `axes` where that is finite, and otherwise 0. It is a constant to derivatives.
Tensor exponent_shift(const Tensor& x, const Axes& axes);

/// exp(x - shift) and its total over some axes, with the rank kept. Nothing overflows.
///
/// Where one term outweighs all the others together, 1 - its share would cancel, in the logarithm and in derivatives.
/// So there the shift follows that element, which leaves its term at exactly 1, and the others make up all that varies.
class Exponentials {
 public:
  Exponentials(const Tensor& x, const Axes& axes);

  /// It is -inf where every term is 0.
  Tensor log_total() const;

  Tensor shift;
  Tensor shifted;
  Tensor terms;
  Tensor total;

 private:
  Axes axes_;
  Tensor has_leader_;
  Tensor is_leader_;
};

}  // namespace weft::detail
