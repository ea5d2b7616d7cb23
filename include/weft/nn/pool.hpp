#pragma once
// Pooling over the last one to three axes: as many as the size has numbers. If it is one number for all, they are the
// axes after the batch and the channels. No pool has parameters or state.
//
// A max pool gives the gradient to the first of the largest elements, and NaN wins. An LP pool is sum(|x|^p)^(1 / p).

#include "weft/nn/layer.hpp"
#include "weft/nn/window.hpp"

namespace weft::nn {

struct PoolOptions {
  /// The window's size, unless given.
  PerAxis stride{};
  /// It never wins a max pool, and is zeros to the others.
  Padding padding = 0;
  PerAxis dilation = 1;
  /// Keeps a last window that runs past the padding.
  bool ceil_mode = false;
  /// Whether padding counts in a mean.
  bool count_include_pad = true;
};

Tensor max_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options = {});
Tensor mean_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options = {});
Tensor lp_pool(const Tensor& x, double p, const PerAxis& size, const PoolOptions& options = {});

// Of n positions on an axis of some length, the ith covers [floor(i length / n), ceil((i + 1) length / n)).
Tensor adaptive_max_pool(const Tensor& x, const PerAxis& output_size);
Tensor adaptive_mean_pool(const Tensor& x, const PerAxis& output_size);
Tensor adaptive_lp_pool(const Tensor& x, double p, const PerAxis& output_size);

struct MaxPool : Layer {
  explicit MaxPool(const PerAxis& size, const PoolOptions& options = {});
};
struct MeanPool : Layer {
  explicit MeanPool(const PerAxis& size, const PoolOptions& options = {});
};
struct LPPool : Layer {
  LPPool(double p, const PerAxis& size, const PoolOptions& options = {});
};

struct AdaptiveMaxPool : Layer {
  explicit AdaptiveMaxPool(const PerAxis& output_size);
};
struct AdaptiveMeanPool : Layer {
  explicit AdaptiveMeanPool(const PerAxis& output_size);
};
struct AdaptiveLPPool : Layer {
  AdaptiveLPPool(double p, const PerAxis& output_size);
};

// From [batch, channels, lengths...] to [batch, channels, 1...].
struct GlobalMaxPool : Layer {
  GlobalMaxPool();
};
struct GlobalMeanPool : Layer {
  GlobalMeanPool();
};
struct GlobalLPPool : Layer {
  explicit GlobalLPPool(double p = 2);
};

/// With the number of axes in its name, as in PyTorch.
template <class Base, int Rank>
struct PoolOver : Base {
  explicit PoolOver(const PerAxis& size) : Base(size.over(Rank, "the size")) {}
  PoolOver(const PerAxis& size, const PoolOptions& options) : Base(size.over(Rank, "the size"), options) {}
};

template <int Rank>
struct PoolOver<LPPool, Rank> : LPPool {
  PoolOver(double p, const PerAxis& size, const PoolOptions& options = {})
      : LPPool(p, size.over(Rank, "the size"), options) {}
};

using MaxPool1d = PoolOver<MaxPool, 1>;
using MaxPool2d = PoolOver<MaxPool, 2>;
using MaxPool3d = PoolOver<MaxPool, 3>;
using AvgPool1d = PoolOver<MeanPool, 1>;
using AvgPool2d = PoolOver<MeanPool, 2>;
using AvgPool3d = PoolOver<MeanPool, 3>;
using LPPool1d = PoolOver<LPPool, 1>;
using LPPool2d = PoolOver<LPPool, 2>;
using LPPool3d = PoolOver<LPPool, 3>;
using AdaptiveMaxPool1d = PoolOver<AdaptiveMaxPool, 1>;
using AdaptiveMaxPool2d = PoolOver<AdaptiveMaxPool, 2>;
using AdaptiveMaxPool3d = PoolOver<AdaptiveMaxPool, 3>;
using AdaptiveAvgPool1d = PoolOver<AdaptiveMeanPool, 1>;
using AdaptiveAvgPool2d = PoolOver<AdaptiveMeanPool, 2>;
using AdaptiveAvgPool3d = PoolOver<AdaptiveMeanPool, 3>;

}  // namespace weft::nn
