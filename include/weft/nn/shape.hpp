#pragma once
// Layers that only rearrange their input. They have no parameters or state.

#include "weft/nn/layer.hpp"
#include "weft/select/subscript.hpp"

namespace weft::nn {

/// Joins the axes from `start_dim` to `end_dim`, both included, into one.
Tensor flatten(const Tensor& x);
Tensor flatten(const Tensor& x, std::int64_t start_dim, std::int64_t end_dim = -1);

/// From [..., channels factor^rank, lengths...] to [..., channels, (lengths factor)...], with `rank` lengths.
Tensor pixel_shuffle(const Tensor& x, std::int64_t factor, int rank = 2);

/// By default, every axis but the batch.
struct Flatten : Layer {
  explicit Flatten(std::int64_t start_dim = 1, std::int64_t end_dim = -1);
};

/// Gives each example `shape`, in which one size may be -1. The batch stays.
struct Reshape : Layer {
  explicit Reshape(const Shape& shape);
};

/// One position on an axis, without that axis. Either may count from the end.
struct SelectDim : Layer {
  SelectDim(std::int64_t axis, std::int64_t index);
  /// A range of positions, which keeps the axis.
  SelectDim(std::int64_t axis, Slice range);
};

struct ReverseSequence : Layer {
  explicit ReverseSequence(std::int64_t axis = 0);
};

/// Passes any Tree on.
struct Identity : Layer {
  Identity();
};

struct PixelShuffle : Layer {
  explicit PixelShuffle(std::int64_t factor, int rank = 2);
};

}  // namespace weft::nn
