#pragma once
// Each norm gives (x - mean) / sqrt(variance + eps) * weight + bias. They differ in what the mean and the variance are
// taken over. In the functions, `weight` and `bias` may be undefined. In the layers they start as ones and zeros,
// unless `init_weight` and `init_bias` say otherwise.

#include "weft/nn/init.hpp"
#include "weft/nn/layer.hpp"

namespace weft::nn {

/// Per channel. Both are undefined for a norm that tracks none.
struct RunningStatistics {
  Tensor mean{};
  Tensor variance{};
  WEFT_FIELDS(mean, variance)
};

struct RunningOptions {
  /// Whether the input's own statistics are used, and the running ones moved towards them.
  bool training = true;
  /// The weight of the new batch.
  double momentum = 0.1;
  double eps = 1e-5;
};

/// Per channel of [batch, channels, ...]. Gives (output, next statistics), which track the unbiased variance.
std::pair<Tensor, RunningStatistics> batch_norm(const Tensor& x, const RunningStatistics& running,
                                                const Tensor& weight = {}, const Tensor& bias = {},
                                                RunningOptions options = {});
/// The same per channel of each example.
std::pair<Tensor, RunningStatistics> instance_norm(const Tensor& x, const RunningStatistics& running = {},
                                                   const Tensor& weight = {}, const Tensor& bias = {},
                                                   RunningOptions options = {});
/// Per group of channels of each example.
Tensor group_norm(const Tensor& x, std::int64_t groups, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
/// Over the last axes, whose sizes are `shape`.
Tensor layer_norm(const Tensor& x, const Axes& shape, const Tensor& weight = {}, const Tensor& bias = {},
                  double eps = 1e-5);
/// x / sqrt(mean(x^2) + eps) * weight over the last axes. `eps` is the machine epsilon of `x`, or at most of float32.
Tensor rms_norm(const Tensor& x, const Axes& shape, const Tensor& weight = {}, std::optional<double> eps = {});
/// v g / |v|, with a norm for each position on `dim`, or one for the whole.
Tensor weight_norm(const Tensor& v, const Tensor& g, std::optional<std::int64_t> dim = 0);

struct BatchNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = true;
  bool track_running_stats = true;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

/// Input and output: [batch, channels, ...]. Parameters: `weight` and `bias` [channels].
/// State: `running_mean` and `running_var` [channels], and `training`.
struct BatchNorm : Layer {
  explicit BatchNorm(std::int64_t channels, const BatchNormOptions& options = {})
      : BatchNorm(channels, Activation(), options) {}
  BatchNorm(std::int64_t channels, const Activation& activation, const BatchNormOptions& options = {});
};
using BatchNorm1d = BatchNorm;
using BatchNorm2d = BatchNorm;
using BatchNorm3d = BatchNorm;

struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

/// Input and output: [batch, channels, lengths...]. If asked, it has the parameters and the state of a BatchNorm.
struct InstanceNorm : Layer {
  explicit InstanceNorm(std::int64_t channels, const InstanceNormOptions& options = {})
      : InstanceNorm(channels, Activation(), options) {}
  InstanceNorm(std::int64_t channels, const Activation& activation, const InstanceNormOptions& options = {});
};
using InstanceNorm1d = InstanceNorm;
using InstanceNorm2d = InstanceNorm;
using InstanceNorm3d = InstanceNorm;

struct GroupNormOptions {
  double eps = 1e-5;
  bool affine = true;
  Initialiser init_weight{};
  Initialiser init_bias{};
};

/// Input and output: [batch, channels, ...]. Parameters: `weight` and `bias` [channels]. State: none.
struct GroupNorm : Layer {
  GroupNorm(std::int64_t groups, std::int64_t channels, const GroupNormOptions& options = {})
      : GroupNorm(groups, channels, Activation(), options) {}
  GroupNorm(std::int64_t groups, std::int64_t channels, const Activation& activation,
            const GroupNormOptions& options = {});
};

struct LayerNormOptions {
  double eps = 1e-5;
  bool elementwise_affine = true;
  bool bias = true;
  Initialiser init_weight{};
  Initialiser init_bias{};
  /// The axes that the mean and the variance are taken over, if not the last ones. `shape` then only needs to
  /// broadcast.
  std::optional<Axes> dims{};
};

/// Input and output: [..., shape...]. Parameters: `weight` and `bias` [shape...]. State: none.
struct LayerNorm : Layer {
  explicit LayerNorm(const Axes& shape, const LayerNormOptions& options = {})
      : LayerNorm(shape, Activation(), options) {}
  /// Without it, `LayerNorm({384})` could also mean a copy.
  explicit LayerNorm(std::initializer_list<detail::AnyInteger> shape) : LayerNorm(Axes(shape)) {}
  LayerNorm(const Axes& shape, const Activation& activation, const LayerNormOptions& options = {});
};

struct RMSNormOptions {
  std::optional<double> eps{};
  bool elementwise_affine = true;
  Initialiser init_weight{};
  bool bias = false;
  Initialiser init_bias{};
};

/// Input and output: [..., shape...]. Parameters: `weight`, and if asked `bias` [shape...]. State: none.
struct RMSNorm : Layer {
  explicit RMSNorm(const Axes& shape, const RMSNormOptions& options = {});
  explicit RMSNorm(std::initializer_list<detail::AnyInteger> shape) : RMSNorm(Axes(shape)) {}
};

struct WeightNormOptions {
  /// Paths among the layer's parameters.
  std::vector<std::string> names{std::string("weight")};
  /// The axis that has a norm for each of its positions.
  std::optional<std::int64_t> dim = 0;
  /// In place of that: for each name, the axes that a norm is taken over.
  std::vector<Axes> dims{};
};

/// A layer whose parameter `weight` is replaced by a size `weight_g` and a direction `weight_v`, which start so that
/// they give it. It adds no level.
struct WeightNorm : Layer {
  explicit WeightNorm(const Layer& layer, const WeightNormOptions& options = {});
};

}  // namespace weft::nn
