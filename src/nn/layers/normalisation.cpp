#include "weft/nn/normalisation.hpp"

#include <cmath>
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "ops/reduction/moments.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/norm.hpp"
#include "weft/tree/paths.hpp"
#include "weft/tree/tools.hpp"

namespace weft::nn {

using detail::all_axes;
using detail::AxisMask;
using detail::Blueprint;
using detail::fail;
using detail::LayerCall;

namespace {

constexpr ReduceOptions kKeep{.keepdims = true};

/// What the sums run on.
Tensor wide(std::string_view caller, const Tensor& x) {
  detail::refuse_complex(caller, x.dtype());
  return detail::widened(detail::as_floating(x));
}

Tensor standardised(const Tensor& x, AxisMask axes, double eps) {
  const Tensor result = detail::Moments(x, axes, std::sqrt(eps)).standardised(eps);
  return detail::as_composite({"layer_norm", axes, eps}, result, {x});
}

/// A tensor with the sizes that `x` has on `axes`, shaped to broadcast against it.
Tensor placed(std::string_view caller, std::string_view what, const Tensor& values, const Tensor& x, AxisMask axes) {
  const Shape expected = detail::without_axes(x.shape(), ~axes);
  if (values.shape() != expected) {
    fail("{}: for an input of shape {}, {} must have shape {}, but has {}.", caller, x.shape(), what, expected,
         values.shape());
  }
  return reshape(values, detail::reduced_shape(x.shape(), ~axes));
}

/// y weight + bias, in the dtype that `x` and those give.
Tensor finished(std::string_view caller, Tensor y, const Tensor& x, const Tensor& weight, const Tensor& bias,
                AxisMask axes) {
  DType dtype = is_inexact(x.dtype()) ? x.dtype() : default_dtype();
  if (weight.defined()) y *= placed(caller, "the weight", weight, x, axes);
  if (bias.defined()) y += placed(caller, "the bias", bias, x, axes);
  for (const Tensor& parameter : {weight, bias})
    dtype = parameter.defined() ? result_type(dtype, parameter.dtype()) : dtype;
  return y.to(dtype);
}

constexpr AxisMask kChannels = detail::axis_bit(1);

void require_channels(std::string_view caller, const Tensor& x, int least_rank) {
  if (x.rank() >= least_rank) return;
  fail("{}: the input has shape {}, but must be [batch, channels, {}...].", caller, x.shape(),
       least_rank > 2 ? "lengths" : "");
}

std::pair<Tensor, RunningStatistics> per_channel(std::string_view caller, bool per_example, const Tensor& x,
                                                 const RunningStatistics& running, const Tensor& weight,
                                                 const Tensor& bias, RunningOptions options) {
  require_channels(caller, x, per_example ? 3 : 2);
  const Tensor values = wide(caller, x);
  const bool tracks = running.mean.defined() || running.variance.defined();
  const Tensor old_mean = tracks ? placed(caller, "the running mean", running.mean, x, kChannels) : Tensor();
  const Tensor old_variance =
      tracks ? placed(caller, "the running variance", running.variance, x, kChannels) : Tensor();
  if (tracks && !options.training) {
    const Tensor y = (values - old_mean) * rsqrt(detail::widened(old_variance) + options.eps);
    return {finished(caller, y, x, weight, bias, kChannels), running};
  }

  const AxisMask axes = all_axes(x.rank()) & ~(per_example ? all_axes(2) : kChannels);
  const auto count = static_cast<double>(detail::extent(x.shape(), axes));
  if (count == 1) {
    fail("{}: the input has shape {}, and so one value per channel, which has no variance. Give it more values{}.",
         caller, x.shape(), tracks ? ", or use nn::testmode" : "");
  }
  const detail::Moments moments(values, axes, std::sqrt(options.eps));
  const Tensor y = finished(caller, moments.standardised(options.eps), x, weight, bias, kChannels);
  if (!tracks) return {y, running};
  // As new tensors, since ranks average the state that a step replaces, and one with an empty share must send the same.
  if (x.size() == 0) return {y, {running.mean * 1, running.variance * 1}};
  const auto moved = [&](const Tensor& before, const Tensor& seen) {
    const Tensor now = reshape(mean(stop_gradient(seen), 0), before.shape());
    return (detail::widened(before) * (1 - options.momentum) + now * options.momentum).to(before.dtype());
  };
  const Tensor variance = moments.squares / (count - 1) * moments.scale * moments.scale;
  return {y, {moved(running.mean, moments.mean()), moved(running.variance, variance)}};
}

AxisMask last_axes(std::string_view caller, const Tensor& x, const Axes& shape) {
  if (shape.size() == 0) fail("{}: the shape needs at least one axis.", caller);
  detail::require_last_axes(x, detail::shape_of(shape), fmt::format("{}: the input", caller));
  return all_axes(x.rank()) & ~all_axes(x.rank() - static_cast<int>(shape.size()));
}

Blueprint norm_layer(const std::string& description, const Activation& activation, const Shape& shape, double eps,
                     bool has_weight, bool has_bias, const auto& options) {
  detail::check_shape(description, shape);
  if (!(eps >= 0)) fail("{}: eps is {}, but must not be negative.", description, eps);
  Blueprint layer{detail::with_activation(description, activation), {.bias = has_bias, .affine = has_weight}};
  if (has_weight) layer.parameters.push_back({"weight", shape, detail::or_else(options.init_weight, init::ones)});
  if (has_bias) layer.parameters.push_back({"bias", shape, detail::or_else(options.init_bias, init::zeros)});
  return layer;
}

void require_channel_count(const Tensor& x, std::int64_t channels) {
  if (x.rank() < 2 || x.size(1) != channels) {
    fail("the input has shape {}, but must be [batch, {}, ...].", x.shape(), channels);
  }
}

Blueprint tracking_layer(std::string_view name, decltype(&batch_norm) norm, std::int64_t channels,
                         const Activation& activation, const BatchNormOptions& options) {
  detail::require_probability(name, "the momentum", options.momentum);
  Blueprint layer = norm_layer(fmt::format("{} {}", name, channels), activation, {channels}, options.eps,
                               options.affine, options.affine, options);
  const bool tracks = layer.traits.track_stats = options.track_running_stats;
  if (tracks) {
    layer.statistics = {{"running_mean", {channels}, init::zeros}, {"running_var", {channels}, init::ones}};
    layer.add_mode(false);
  }
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    require_channel_count(x, channels);
    const auto [y, next] =
        norm(x, {call.statistic("running_mean"), call.statistic("running_var")}, call.parameter("weight"),
             call.parameter("bias"), {!tracks || call.is_training(), options.momentum, options.eps});
    if (tracks) {
      call.state.set("running_mean", next.mean);
      call.state.set("running_var", next.variance);
    }
    return activation(y);
  });
  return layer;
}

Blueprint group_layer(std::int64_t groups, std::int64_t channels, const Activation& activation,
                      const GroupNormOptions& options) {
  if (groups < 1 || channels % groups != 0) fail("GroupNorm: {} groups do not divide {} channels.", groups, channels);
  Blueprint layer = norm_layer(fmt::format("GroupNorm {} in {} groups", channels, groups), activation, {channels},
                               options.eps, options.affine, options.affine, options);
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    require_channel_count(x, channels);
    return activation(group_norm(x, groups, call.parameter("weight"), call.parameter("bias"), options.eps));
  });
  return layer;
}

Blueprint last_axes_layer(const Axes& sizes, const Activation& activation, const LayerNormOptions& options) {
  const Shape shape = detail::shape_of(sizes);
  Blueprint layer = norm_layer(fmt::format("LayerNorm {}", shape), activation, shape, options.eps,
                               options.elementwise_affine, options.elementwise_affine && options.bias, options);
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    const Tensor weight = call.parameter("weight"), bias = call.parameter("bias");
    if (!options.dims) return activation(layer_norm(x, sizes, weight, bias, options.eps));
    const Tensor y =
        standardised(wide("LayerNorm", x), detail::resolve_axes("LayerNorm", *options.dims, x.shape()), options.eps);
    Tensor shifted = weight.defined() ? y * weight : y;
    if (bias.defined()) shifted += bias;
    if (shifted.shape() != x.shape()) fail("its shape, {}, does not broadcast to the input's, {}.", shape, x.shape());
    return activation(
        shifted.to(result_type(detail::as_floating(x).dtype(), weight.defined() ? weight.dtype() : DType::boolean)));
  });
  return layer;
}

Blueprint rms_layer(const Axes& sizes, const RMSNormOptions& options) {
  const Shape shape = detail::shape_of(sizes);
  Blueprint layer = norm_layer(fmt::format("RMSNorm {}", shape), {}, shape, options.eps.value_or(0),
                               options.elementwise_affine, options.elementwise_affine && options.bias, options);
  layer.body = detail::on_tensor([=](LayerCall& call, const Tensor& x) {
    const Tensor y = rms_norm(x, sizes, call.parameter("weight"), options.eps), bias = call.parameter("bias");
    return bias.defined() ? y + bias : y;
  });
  return layer;
}

Tensor sizes_along(const Tensor& v, std::optional<std::int64_t> dim) {
  return dim ? norm_except(v, *dim) : linalg::norm(v);
}

/// v g / sizes.
Tensor resized_direction(const Tensor& v, const Tensor& g, const std::function<Tensor(const Tensor&)>& sizes_of) {
  const Tensor values = detail::widened(detail::as_floating(v));
  const Tensor sizes = sizes_of(values);
  if (g.shape() != sizes.shape()) {
    fail("weight_norm: for v of shape {}, g must have shape {}, but has {}.", v.shape(), sizes.shape(), g.shape());
  }
  return (values / where(sizes == 0, 1, sizes) * g).to(result_type(detail::as_floating(v).dtype(), g.dtype()));
}

Blueprint reparametrised(const Layer& inner, const WeightNormOptions& options) {
  if (!options.dims.empty() && options.dims.size() != options.names.size())
    fail("WeightNorm: it has {} name(s), but dims for {}.", options.names.size(), options.dims.size());
  const auto sizes_of = [=](const std::string& name, const Tensor& v) {
    if (options.dims.empty()) return sizes_along(v, options.dim);
    return linalg::norm(v, options.dims[std::ranges::find(options.names, name) - options.names.begin()],
                        {.keepdims = true});
  };
  Blueprint layer{"WeightNorm of " + inner.description(), Blueprint::of(inner).traits};
  layer.init = [=](const Tensor& key, DType dtype) {
    Variables own = inner.init(key, dtype);
    for (const std::string& name : options.names) {
      const Tensor v = own.params.at(name);
      const Tensor g = sizes_of(name, v);
      if (detail::node_of(g).has_data() && any(g == 0).item<bool>()) {
        fail("\"{}\" starts with a norm of 0, and so has no direction. Give it another initialiser.", name);
      }
      own.params = merge(partition(own.params, name).second, {{name + "_g", g}, {name + "_v", v}});
    }
    return own;
  };
  layer.body = [=](LayerCall& call, const Tree& x) {
    Tree params = call.params;
    for (const std::string& name : options.names) {
      params.set(name,
                 resized_direction(params.at(name + "_v"), params.at(name + "_g"), std::bind_front(sizes_of, name)));
    }
    Tree output;
    std::tie(output, call.state) = inner.apply(x, params, call.state);
    return output;
  };
  return layer;
}

}  // namespace

std::pair<Tensor, RunningStatistics> batch_norm(const Tensor& x, const RunningStatistics& running, const Tensor& weight,
                                                const Tensor& bias, RunningOptions options) {
  return per_channel("batch_norm", false, x, running, weight, bias, options);
}

std::pair<Tensor, RunningStatistics> instance_norm(const Tensor& x, const RunningStatistics& running,
                                                   const Tensor& weight, const Tensor& bias, RunningOptions options) {
  return per_channel("instance_norm", true, x, running, weight, bias, options);
}

Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight, const Tensor& bias, double eps) {
  require_channels("group_norm", x, 2);
  if (groups < 1 || x.size(1) % groups != 0)
    fail("group_norm: {} groups do not divide {} channels.", groups, x.size(1));
  const Shape grouped{x.size(0), groups, detail::extent(x.shape(), ~all_axes(1)) / groups};
  const Tensor y = standardised(reshape(wide("group_norm", x), grouped), detail::axis_bit(2), eps);
  return finished("group_norm", reshape(y, x.shape()), x, weight, bias, kChannels);
}

Tensor layer_norm(const Tensor& x, const Axes& shape, const Tensor& weight, const Tensor& bias, double eps) {
  const AxisMask axes = last_axes("layer_norm", x, shape);
  return finished("layer_norm", standardised(wide("layer_norm", x), axes, eps), x, weight, bias, axes);
}

Tensor rms_norm(const Tensor& x, const Axes& shape, const Tensor& weight, std::optional<double> eps) {
  const AxisMask axes = last_axes("rms_norm", x, shape);
  const Tensor values = wide("rms_norm", x);
  if (x.size() == 0) return finished("rms_norm", values, x, weight, {}, axes);
  const double least = eps.value_or(finfo(values.dtype()).eps);
  const Tensor scale = detail::scale_for(maximum(max(abs(values), detail::axes_in(axes), kKeep), std::sqrt(least)));
  const Tensor scaled = detail::rescaled(values, 1 / scale);
  const Tensor power = squared_norm(scaled, detail::axes_in(axes), kKeep) / detail::extent(x.shape(), axes);
  const Tensor result = detail::over_root_mean_square(scaled, power, scale, least);
  return finished("rms_norm", detail::as_composite({"rms_norm", axes, least}, result, {values}), x, weight, {}, axes);
}

Tensor weight_norm(const Tensor& v, const Tensor& g, std::optional<std::int64_t> dim) {
  return resized_direction(v, g, [&](const Tensor& values) { return sizes_along(values, dim); });
}

BatchNorm::BatchNorm(std::int64_t channels, const Activation& activation, const BatchNormOptions& options)
    : Layer(tracking_layer("BatchNorm", batch_norm, channels, activation, options)) {}
InstanceNorm::InstanceNorm(std::int64_t channels, const Activation& activation, const InstanceNormOptions& options)
    : Layer(tracking_layer("InstanceNorm", instance_norm, channels, activation,
                           {options.eps, options.momentum, options.affine, options.track_running_stats,
                            options.init_weight, options.init_bias})) {}
GroupNorm::GroupNorm(std::int64_t groups, std::int64_t channels, const Activation& activation,
                     const GroupNormOptions& options)
    : Layer(group_layer(groups, channels, activation, options)) {}
LayerNorm::LayerNorm(const Axes& shape, const Activation& activation, const LayerNormOptions& options)
    : Layer(last_axes_layer(shape, activation, options)) {}
RMSNorm::RMSNorm(const Axes& shape, const RMSNormOptions& options) : Layer(rms_layer(shape, options)) {}
WeightNorm::WeightNorm(const Layer& layer, const WeightNormOptions& options) : Layer(reparametrised(layer, options)) {}

}  // namespace weft::nn
