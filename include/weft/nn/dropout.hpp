#pragma once
// Each layer here has the state `key`, which it splits at every call in training mode, and `training`. In test mode it
// passes its input on.

#include "weft/nn/layer.hpp"

namespace weft::nn {

struct DropoutOptions {
  /// The axes along which the mask varies: all, unless given. {0, 1} drops whole channels.
  Axes dims{};
};

/// Zeroes each element with probability `p`, and divides the others by 1 - p.
Tensor dropout(const Tensor& key, const Tensor& x, double p, const DropoutOptions& options = {});
/// Sets each element to the lower limit of `selu` with probability `p`, and then restores a mean of 0 and a variance
/// of 1.
Tensor alpha_dropout(const Tensor& key, const Tensor& x, double p, const DropoutOptions& options = {});

struct Dropout : Layer {
  explicit Dropout(double p = 0.5, const DropoutOptions& options = {});
};

struct AlphaDropout : Layer {
  explicit AlphaDropout(double p = 0.5, const DropoutOptions& options = {});
};

/// Dropout with the same mask at every call, until `update_state(state, "update_mask", true)`. A Recurrence does that
/// for each sequence. The state also has `mask_key`, which the mask is made from.
struct VariationalHiddenDropout : Layer {
  explicit VariationalHiddenDropout(double p = 0.5, const DropoutOptions& options = {});
};

}  // namespace weft::nn
