#include "weft/nn/shape.hpp"

#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"

namespace weft::nn {

using detail::fail;
using detail::function_layer;

Tensor flatten(const Tensor& x) { return flatten(x, 1); }

Tensor flatten(const Tensor& x, std::int64_t start_dim, std::int64_t end_dim) {
  const int first = detail::resolve_axis("flatten", start_dim, x.shape());
  const int end = detail::resolve_axis("flatten", end_dim, x.shape()) + 1;
  if (first >= end) fail("flatten: in the shape {}, the axis {} comes after {}.", x.shape(), start_dim, end_dim);
  const std::int64_t size = detail::extent(x.shape(), detail::all_axes(end) & ~detail::all_axes(first));
  return reshape(x, detail::splice(x.shape(), first, end - first, {size}));
}

Tensor pixel_shuffle(const Tensor& x, std::int64_t factor, int rank) {
  if (factor < 1 || rank < 1 || rank >= x.rank()) {
    fail("pixel_shuffle: the factor is {} and the shape {}, but it needs a positive factor, channels and {} lengths.",
         factor, x.shape(), rank);
  }
  // The last factor of the channels goes to the last length, and so on backwards.
  const int channels = x.rank() - rank - 1;
  Tensor y = x;
  for (int axis = x.rank() - 1; axis > channels; --axis) {
    if (y.size(channels) % factor != 0) {
      fail("pixel_shuffle: the input has {} channels, which is no multiple of {}^{}.", x.size(channels), factor, rank);
    }
    const Shape fewer = detail::with_size(y.shape(), channels, y.size(channels) / factor);
    const Tensor split = reshape(y, detail::splice(fewer, channels + 1, 0, {factor}));
    y = reshape(moveaxis(split, channels + 1, axis + 1), detail::with_size(fewer, axis, fewer[axis] * factor));
  }
  return y;
}

Flatten::Flatten(std::int64_t start_dim, std::int64_t end_dim)
    : Layer(function_layer("Flatten", [=](const Tensor& x) { return flatten(x, start_dim, end_dim); })) {}

Reshape::Reshape(const Shape& shape)
    : Layer(function_layer(fmt::format("Reshape {}", shape), [=](const Tensor& x) {
        // One example settles a size of -1, which an empty batch could not.
        const Shape example =
            reshape(placeholder(detail::splice(x.shape(), 0, std::min(x.rank(), 1), {})), shape).shape();
        return reshape(x, detail::joined({x.size(0)}, example));
      })) {}

SelectDim::SelectDim(std::int64_t axis, std::int64_t index)
    : Layer(function_layer(fmt::format("SelectDim {} on axis {}", index, axis),
                           [=](const Tensor& x) { return moveaxis(x, axis, 0)[index]; })) {}

SelectDim::SelectDim(std::int64_t axis, Slice range)
    : Layer(function_layer(fmt::format("SelectDim of a range on axis {}", axis),
                           [=](const Tensor& x) { return moveaxis(moveaxis(x, axis, 0)(range), 0, axis); })) {}

ReverseSequence::ReverseSequence(std::int64_t axis)
    : Layer(function_layer("ReverseSequence", [=](const Tensor& x) { return flip(x, axis); })) {}

Identity::Identity()
    : Layer(detail::Blueprint{.description = "Identity", .body = [](detail::LayerCall&, const Tree& x) { return x; }}) {
}

PixelShuffle::PixelShuffle(std::int64_t factor, int rank)
    : Layer(function_layer(fmt::format("PixelShuffle {}", factor),
                           [=](const Tensor& x) { return pixel_shuffle(x, factor, rank); })) {
  detail::require_at_least("PixelShuffle", "the factor", factor, 1);
}

}  // namespace weft::nn
