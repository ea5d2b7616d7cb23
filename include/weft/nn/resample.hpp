#pragma once
// Images [batch, channels, lengths...] at other positions.

#include "weft/nn/layer.hpp"
#include "weft/nn/window.hpp"

namespace weft::nn {

/// Linear along every axis, whatever their number.
enum class Interpolation : std::uint8_t { nearest, linear, bilinear = linear, trilinear = linear };

/// One of `size` and `scale_factor` is needed.
struct UpsampleOptions {
  PerAxis size{};
  /// For every axis. Lengths are rounded down.
  std::optional<double> scale_factor{};
  Interpolation mode = Interpolation::nearest;
  /// Whether the centres of the first and last elements keep their places, and not their outer edges.
  bool align_corners = false;
  /// In place of `scale_factor`: one for each length.
  std::vector<double> scale_factors{};
};

/// It also shrinks, without smoothing first.
Tensor upsample(const Tensor& x, const UpsampleOptions& options);

/// No parameters or state.
struct Upsample : Layer {
  explicit Upsample(const UpsampleOptions& options);
};

struct GridSampleOptions {
  Interpolation mode = Interpolation::linear;
  /// `zeros` or `edge`.
  PadMode padding_mode = PadMode::zeros;
  bool align_corners = false;
};

/// The values of `x` at the points `grid` [batch, positions..., rank]. Each coordinate runs from -1 to 1, and the first
/// is that of the *last* axis. The result is [batch, channels, positions...].
Tensor grid_sample(const Tensor& x, const Tensor& grid, GridSampleOptions options = {});

/// Turns [batch, channels, height, width] anticlockwise about its centre. What comes in from outside is zeros.
Tensor rotate(const Tensor& x, double radians, Interpolation mode = Interpolation::linear);

struct PatchOptions {
  PerAxis dilation = 1;
  Padding padding = 0;
  PerAxis stride = 1;
};

/// What each position of a window sees: [batch, channels taps, positions].
Tensor unfold(const Tensor& x, const PerAxis& size, const PatchOptions& options = {});
/// The transpose of `unfold`, for an image with these lengths. Where windows overlap, it adds.
Tensor fold(const Tensor& patches, const Shape& lengths, const PerAxis& size, const PatchOptions& options = {});

}  // namespace weft::nn
