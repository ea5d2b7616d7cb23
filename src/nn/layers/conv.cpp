#include "weft/nn/conv.hpp"

#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "ops/window.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::nn {

using detail::fail;
using detail::joined;
using detail::last_sizes;
using detail::Sliding;

namespace {

/// What both directions do around their primitive.
class Convolution {
 public:
  Convolution(std::string_view caller, const Tensor& x, const Tensor& weight, std::int64_t groups, bool is_transposed)
      : caller_(caller), weight_(weight), groups_(groups), rank_(weight.rank() - 2) {
    detail::require_at_least(caller, "groups", groups, 1);
    if (rank_ < 1 || weight.size(0) % groups != 0) {
      fail("{}: the weight has shape {}, but needs three to five axes, and {} groups must divide the first.", caller,
           weight.shape(), groups);
    }
    in_ = is_transposed ? weight.size(0) : weight.size(1) * groups;
    out_ = is_transposed ? weight.size(1) * groups : weight.size(0);
    if ((x.rank() != rank_ + 1 && x.rank() != rank_ + 2) || x.size(-rank_ - 1) != in_) {
      fail("{}: the input has shape {}, but must be [batch, {}, ...] with {} lengths, or that without the batch.",
           caller, x.shape(), in_, rank_);
    }
    batch_ = detail::leading_sizes(x.shape(), rank_ + 1);
  }

  Shape kernel() const { return last_sizes(weight_.shape(), rank_); }
  Shape lengths(const Tensor& x) const { return last_sizes(x.shape(), rank_); }

  Tensor run(detail::Op op, const Tensor& x, const Tensor& bias, const Sliding& sliding, const Shape& result,
             bool flips) const {
    if (bias.defined() && bias.shape() != Shape{out_}) {
      fail("{}: the bias has shape {}, but must be [{}].", caller_, bias.shape(), out_);
    }
    const DType common = result_type(x.dtype(), weight_.dtype());
    const DType dtype = is_inexact(common) && !(is_half(common) && bias.defined()) ? common : DType::f32;
    const Tensor taps = flips ? flip(weight_, detail::axes_in(detail::all_axes(rank_) << 2)) : weight_;
    const Tensor filter =
        reshape(detail::promoted(taps, dtype), detail::splice(taps.shape(), 0, 1, {groups_, taps.size(0) / groups_}));
    const Tensor grouped =
        reshape(detail::promoted(x, dtype), joined({batch_.elements(), groups_, in_ / groups_}, lengths(x)));
    Tensor y = reshape(detail::apply_window(op, joined({batch_.elements(), groups_, out_ / groups_}, result),
                                            {grouped, filter}, sliding.window()),
                       joined(joined(batch_, {out_}), result));
    if (!bias.defined()) return y;
    const Tensor total = y + reshape(bias, joined({out_}, std::vector(rank_, 1)));
    return is_half(common) ? total.to(result_type(common, bias.dtype())) : total;
  }

 private:
  std::string_view caller_;
  const Tensor& weight_;
  std::int64_t groups_;
  int rank_;
  std::int64_t in_;
  std::int64_t out_;
  Shape batch_;
};

template <class Options>
detail::Blueprint layer_for(std::string_view name, std::int64_t in, std::int64_t out, const Shape& kernel,
                            const Activation& activation, const Options& options) {
  constexpr bool kIsTransposed = std::same_as<Options, ConvTransposeOptions>;
  const Sliding checked(name, kernel, options.stride, options.padding, options.dilation);
  const std::int64_t groups = options.groups;
  if (std::min(in, out) < 0 || groups < 1 || in % groups != 0 || out % groups != 0) {
    fail("{}: the channels are {} and {}, but must not be negative, and {} groups must divide both.", name, in, out,
         groups);
  }
  const Shape shape = joined(kIsTransposed ? Shape{in, out / groups} : Shape{out, in / groups}, kernel);
  const Initialiser usual = detail::within_inverse_root(init::fans(shape).in);

  const std::string sizes =
      fmt::format("{}{}d {} -> {}, {}", name, checked.rank(), in, out, detail::sizes_text(kernel));
  detail::Blueprint layer{detail::with_activation(sizes, activation), {.bias = options.bias}};
  layer.parameters.push_back({"weight", shape, detail::or_else(options.init_weight, usual)});
  if (options.bias) layer.parameters.push_back({"bias", {out}, detail::or_else(options.init_bias, usual)});
  layer.body = detail::on_tensor([=](detail::LayerCall& call, const Tensor& x) {
    if constexpr (kIsTransposed) {
      return activation(conv_transpose(x, call.parameter("weight"), call.parameter("bias"), options));
    } else {
      return activation(conv(x, call.parameter("weight"), call.parameter("bias"), options));
    }
  });
  return layer;
}

}  // namespace

Tensor conv(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvOptions& options) {
  const Convolution convolution("conv", x, weight, options.groups, false);
  Sliding sliding("conv", convolution.kernel(), options.stride, options.padding, options.dilation);
  const Shape positions = sliding.place(convolution.lengths(x));
  Tensor image = x;
  if (options.padding_mode != PadMode::zeros) {
    image = pad(x, sliding.widths(), {.mode = options.padding_mode});
    std::ranges::fill(sliding.before, 0);
  }
  return convolution.run(detail::Op::conv, image, bias, sliding, positions, options.flip);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvTransposeOptions& options) {
  constexpr std::string_view kCaller = "conv_transpose";
  const Convolution convolution(kCaller, x, weight, options.groups, true);
  Sliding sliding(kCaller, convolution.kernel(), options.stride, options.padding, options.dilation);
  const Shape extra = options.output_padding.over(sliding.rank(), "conv_transpose: output_padding");
  const Shape positions = convolution.lengths(x);
  Shape lengths;
  for (int axis = 0; axis < sliding.rank(); ++axis) {
    const std::int64_t stride = sliding.stride[axis];
    if (extra[axis] < 0 || extra[axis] >= std::max(stride, sliding.dilation[axis])) {
      fail("{}: output_padding is {}, but must be from 0 to below the stride or the dilation.", kCaller, extra);
    }
    if (sliding.is_same) {
      sliding.before[axis] = std::max<std::int64_t>(sliding.reach(axis) - stride, 0) / 2;
      sliding.after[axis] = sliding.reach(axis) - stride - sliding.before[axis];
    }
    const std::int64_t whole = (positions[axis] - 1) * stride + sliding.reach(axis) + extra[axis];
    lengths.push_back(whole - sliding.before[axis] - sliding.after[axis]);
    if (positions[axis] == 0 || lengths.back() < 1) {
      fail("{}: the input's lengths {} leave no output after the padding {} and {}.", kCaller, positions,
           sliding.before, sliding.after);
    }
  }
  return convolution.run(detail::Op::conv_input, x, bias, sliding, lengths, options.flip);
}

Tensor conv(const Tensor& x, const Tensor& weight, const ConvOptions& options) {
  return conv(x, weight, Tensor(), options);
}

Tensor conv_transpose(const Tensor& x, const Tensor& weight, const ConvTransposeOptions& options) {
  return conv_transpose(x, weight, Tensor(), options);
}

Conv::Conv(std::int64_t in, std::int64_t out, const Shape& kernel, const Activation& activation, const Options& options)
    : Layer(layer_for("Conv", in, out, kernel, activation, options)) {}

ConvTranspose::ConvTranspose(std::int64_t in, std::int64_t out, const Shape& kernel, const Activation& activation,
                             const Options& options)
    : Layer(layer_for("ConvTranspose", in, out, kernel, activation, options)) {}

}  // namespace weft::nn
