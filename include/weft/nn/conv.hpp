#pragma once
// Convolution over one to three axes. An input is [batch, channels, lengths...], or that without the batch.

#include "weft/nn/init.hpp"
#include "weft/nn/window.hpp"

namespace weft::nn {

/// The functions have no use for `bias` and the initialisers.
struct ConvOptions {
  PerAxis stride = 1;
  Padding padding = 0;
  PerAxis dilation = 1;
  std::int64_t groups = 1;
  bool bias = true;
  PadMode padding_mode = PadMode::zeros;
  /// Reverses the kernel, which makes a true convolution of the cross-correlation.
  bool flip = false;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

struct ConvTransposeOptions {
  PerAxis stride = 1;
  /// What is cut from the output. "same" leaves length * stride.
  Padding padding = 0;
  /// Added to the end of each axis. It must be less than the stride or the dilation.
  PerAxis output_padding = 0;
  std::int64_t groups = 1;
  bool bias = true;
  PerAxis dilation = 1;
  bool flip = false;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

/// `weight` is [out, in / groups, kernel...], and `bias` is [out] or undefined. Each length becomes
/// (length + padding - (kernel - 1) dilation - 1) / stride + 1, rounded down.
Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options = {});
Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options = {});

/// The transpose of `conv`. `weight` is [in, out / groups, kernel...]. Each length becomes
/// (length - 1) stride + (kernel - 1) dilation + 1 - padding + output_padding.
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options = {});
Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvTransposeOptions& options = {});

/// activation(conv(x, weight, bias)), over as many axes as `kernel` has sizes.
///
/// Parameters: `weight` and `bias`, both uniform within 1 / sqrt(fan-in) of zero, as in PyTorch. State: none.
struct Conv : Layer {
  using Options = ConvOptions;
  Conv(std::int64_t in, std::int64_t out, const Shape& kernel, const Options& options = {})
      : Conv(in, out, kernel, Activation(), options) {}
  Conv(std::int64_t in, std::int64_t out, const Shape& kernel, const Activation& activation,
       const Options& options = {});
};

/// activation(conv_transpose(x, weight, bias)), with parameters like those of a Conv.
struct ConvTranspose : Layer {
  using Options = ConvTransposeOptions;
  ConvTranspose(std::int64_t in, std::int64_t out, const Shape& kernel, const Options& options = {})
      : ConvTranspose(in, out, kernel, Activation(), options) {}
  ConvTranspose(std::int64_t in, std::int64_t out, const Shape& kernel, const Activation& activation,
                const Options& options = {});
};

/// With the number of axes in its name, so that one size serves for all.
template <class Base, int Rank>
struct ConvOver : Base {
  ConvOver(std::int64_t in, std::int64_t out, const PerAxis& kernel, const typename Base::Options& options = {})
      : ConvOver(in, out, kernel, Activation(), options) {}
  ConvOver(std::int64_t in, std::int64_t out, const PerAxis& kernel, const Activation& activation,
           const typename Base::Options& options = {})
      : Base(in, out, kernel.over(Rank, "the kernel's size"), activation, options) {}
};

using Conv1d = ConvOver<Conv, 1>;
using Conv2d = ConvOver<Conv, 2>;
using Conv3d = ConvOver<Conv, 3>;
using ConvTranspose1d = ConvOver<ConvTranspose, 1>;
using ConvTranspose2d = ConvOver<ConvTranspose, 2>;
using ConvTranspose3d = ConvOver<ConvTranspose, 3>;

}  // namespace weft::nn
