#include "weft/nn/pool.hpp"

#include <cmath>

#include "nn/blueprint.hpp"
#include "nn/sliding.hpp"
#include "ops/axes.hpp"
#include "ops/window.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::nn {

using detail::fail;
using detail::joined;
using detail::last_sizes;
using detail::Op;
using detail::rounded_once;
using detail::Sliding;

namespace {

/// `sizes`, with one for each axis of `x` that is pooled.
Shape sizes_for(std::string_view caller, const Tensor& x, const PerAxis& sizes) {
  const int rank = sizes.is_for_all() ? x.rank() - 2 : sizes.values().rank();
  if (rank < 1 || rank > x.rank()) {
    fail("{}: the input has shape {}, but must be [batch, channels, lengths...] for the size {}.", caller, x.shape(),
         detail::sizes_text(sizes));
  }
  return sizes.over(rank, caller);
}

Sliding sliding_for(std::string_view caller, const Shape& size, const PoolOptions& options) {
  Sliding sliding(caller, size, options.stride.empty() ? PerAxis(size) : options.stride, options.padding,
                  options.dilation);
  for (int axis = 0; axis < size.rank(); ++axis) {
    if (std::max(sliding.before[axis], sliding.after[axis]) < sliding.reach(axis)) continue;
    fail("{}: with the padding {} and {}, a window of size {} would see nothing else.", caller, sliding.before,
         sliding.after, size);
  }
  return sliding;
}

/// Each window's largest element, or with `Op::conv` its sum.
Tensor slide(Op op, const Tensor& x, const Sliding& sliding, const Shape& positions) {
  const Shape leading = detail::leading_sizes(x.shape(), sliding.rank());
  const Shape planes{leading.elements(), 1, 1};
  const Tensor image = reshape(x, joined(planes, last_sizes(x.shape(), sliding.rank())));
  const Shape shape = joined(planes, positions);
  const Tensor y = op == Op::conv
                       ? sweep(op, shape, {image, ones(joined({1, 1, 1}, sliding.size), x.dtype())}, sliding.window())
                       : sweep(op, shape, {image}, sliding.window());
  return reshape(y, joined(leading, positions));
}

/// How many taps of each window count in its mean.
Tensor taps_counted(const Tensor& x, const Sliding& sliding, const Shape& positions, bool with_padding) {
  const int rank = sliding.rank();
  Tensor total = ones({}, x.dtype());
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t low = with_padding ? -sliding.before[axis] : 0;
    const std::int64_t high = x.size(axis - rank) + (with_padding ? sliding.after[axis] : 0);
    const std::int64_t last = (positions[axis] - 1) * sliding.stride[axis] + sliding.reach(axis) - sliding.before[axis];
    if (low <= -sliding.before[axis] && last <= high) {
      total *= sliding.size[axis];
      continue;
    }
    const Tensor places = detail::iota({positions[axis], 1}, DType::i64, x) * sliding.stride[axis] +
                          detail::iota({sliding.size[axis]}, DType::i64, x) * sliding.dilation[axis] -
                          sliding.before[axis];
    const Tensor counts = maximum(sum(places >= low && places < high, -1), 1).to(x.dtype());
    total *= reshape(counts, detail::reduced_shape(positions, ~detail::axis_bit(axis)));
  }
  return total;
}

void require_order(std::string_view caller, double p) {
  if (!(p > 0 && std::isfinite(p))) fail("{}: p is {}, but must be positive and finite.", caller, p);
}

/// sum(|x|^p)^(1 / p), where `total` takes the sums. Where that is 0, so are its derivatives.
Tensor lp_norms(std::string_view caller, const Tensor& x, double p, const auto& total) {
  require_order(caller, p);
  detail::refuse_complex(caller, x.dtype());
  return rounded_once(x, [&](const Tensor& y) {
    const Tensor sums = total(std::fmod(p, 2) == 0 ? pow(y, p) : pow(abs(y), p));
    return where(sums == 0, 0, p == 2 ? sqrt(sums) : pow(sums, 1 / p));
  });
}

enum class Summary : std::uint8_t { max, mean, sum };

/// Pools one axis to `count` positions. Its windows may differ in size, and overlap.
Tensor adapt_axis(Summary summary, const Tensor& x, int axis, std::int64_t count) {
  const std::int64_t length = x.size(axis);
  const Tensor lines = moveaxis(x, axis, -1);
  Tensor windows;
  Tensor is_inside = scalar(true);
  Tensor sizes = scalar(length / count);
  if (length % count == 0) {
    windows = reshape(lines, detail::splice(lines.shape(), x.rank() - 1, 1, {count, length / count}));
  } else {
    const Tensor position = detail::iota({count, 1}, DType::i64, x);
    const Tensor start = floor_divide(position * length, count);
    const Tensor end = floor_divide((position + 1) * length + (count - 1), count);
    const Tensor places = start + detail::iota({length / count + 2}, DType::i64, x);
    windows = take(lines, minimum(places, end - 1), -1);
    is_inside = places < end;
    sizes = squeeze(end - start, -1);
  }
  if (summary == Summary::max) {
    return moveaxis(squeeze(take_along_axis(windows, argmax(windows, -1, {.keepdims = true})), -1), -1, axis);
  }
  const Tensor total = sum(length % count == 0 ? windows : where(is_inside, windows, 0), -1);
  return moveaxis(summary == Summary::mean ? total / sizes : total, -1, axis);
}

Tensor adapt(std::string_view caller, Summary summary, const Tensor& x, const PerAxis& output_size) {
  const Shape counts = sizes_for(caller, x, output_size);
  const Shape lengths = last_sizes(x.shape(), counts.rank());
  if (std::ranges::min(counts) < 1 || lengths.elements() == 0) {
    fail("{}: the lengths {} cannot be pooled to {}. All must be positive.", caller, lengths, counts);
  }
  return rounded_once(x, [&](const Tensor& y) {
    if (counts.elements() == 1) {
      const Shape leading = detail::leading_sizes(y.shape(), counts.rank());
      const Tensor flat = reshape(y, joined(leading, {lengths.elements()}));
      return reshape(adapt_axis(summary, flat, -1, 1), joined(leading, counts));
    }
    // The last axis goes first, so that a tie goes to the first element in row-major order.
    Tensor pooled = y;
    for (int axis = -1; axis >= -counts.rank(); --axis) pooled = adapt_axis(summary, pooled, axis, counts[axis]);
    return pooled;
  });
}

detail::Blueprint windowed(std::string_view name, const PerAxis& size, const PoolOptions& options,
                           std::function<Tensor(const Tensor&)> function) {
  if (!size.is_for_all()) sliding_for(name, size.values(), options);
  return detail::function_layer(fmt::format("{} {}", name, detail::sizes_text(size)), std::move(function));
}

}  // namespace

Tensor max_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  Sliding sliding = sliding_for("max_pool", sizes_for("max_pool", x, size), options);
  const Shape positions = sliding.place(last_sizes(x.shape(), sliding.rank()), options.ceil_mode);
  return slide(Op::max_pool, detail::as_floating(x), sliding, positions);
}

Tensor mean_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  Sliding sliding = sliding_for("mean_pool", sizes_for("mean_pool", x, size), options);
  const Shape positions = sliding.place(last_sizes(x.shape(), sliding.rank()), options.ceil_mode);
  return rounded_once(x, [&](const Tensor& y) {
    return slide(Op::conv, y, sliding, positions) / taps_counted(y, sliding, positions, options.count_include_pad);
  });
}

Tensor lp_pool(const Tensor& x, double p, const PerAxis& size, const PoolOptions& options) {
  // As in PyTorch, a window that `ceil_mode` cuts short is scaled up to the whole size.
  const Shape window = sizes_for("lp_pool", x, size);
  return lp_norms("lp_pool", x, p, [&](const Tensor& y) { return mean_pool(y, window, options) * window.elements(); });
}

Tensor adaptive_max_pool(const Tensor& x, const PerAxis& output_size) {
  return adapt("adaptive_max_pool", Summary::max, x, output_size);
}

Tensor adaptive_mean_pool(const Tensor& x, const PerAxis& output_size) {
  return adapt("adaptive_mean_pool", Summary::mean, x, output_size);
}

Tensor adaptive_lp_pool(const Tensor& x, double p, const PerAxis& output_size) {
  constexpr std::string_view kCaller = "adaptive_lp_pool";
  return lp_norms(kCaller, x, p, [&](const Tensor& y) { return adapt(kCaller, Summary::sum, y, output_size); });
}

MaxPool::MaxPool(const PerAxis& size, const PoolOptions& options)
    : Layer(windowed("MaxPool", size, options, [=](const Tensor& x) { return max_pool(x, size, options); })) {}
MeanPool::MeanPool(const PerAxis& size, const PoolOptions& options)
    : Layer(windowed("MeanPool", size, options, [=](const Tensor& x) { return mean_pool(x, size, options); })) {}
LPPool::LPPool(double p, const PerAxis& size, const PoolOptions& options)
    : Layer(windowed("LPPool", size, options, [=](const Tensor& x) { return lp_pool(x, p, size, options); })) {
  require_order("LPPool", p);
}

AdaptiveMaxPool::AdaptiveMaxPool(const PerAxis& output_size)
    : Layer(detail::function_layer("AdaptiveMaxPool " + detail::sizes_text(output_size),
                                   [=](const Tensor& x) { return adaptive_max_pool(x, output_size); })) {}
AdaptiveMeanPool::AdaptiveMeanPool(const PerAxis& output_size)
    : Layer(detail::function_layer("AdaptiveMeanPool " + detail::sizes_text(output_size),
                                   [=](const Tensor& x) { return adaptive_mean_pool(x, output_size); })) {}
AdaptiveLPPool::AdaptiveLPPool(double p, const PerAxis& output_size)
    : Layer(detail::function_layer("AdaptiveLPPool " + detail::sizes_text(output_size),
                                   [=](const Tensor& x) { return adaptive_lp_pool(x, p, output_size); })) {
  require_order("AdaptiveLPPool", p);
}

GlobalMaxPool::GlobalMaxPool()
    : Layer(detail::function_layer("GlobalMaxPool", [](const Tensor& x) { return adaptive_max_pool(x, 1); })) {}
GlobalMeanPool::GlobalMeanPool()
    : Layer(detail::function_layer("GlobalMeanPool", [](const Tensor& x) { return adaptive_mean_pool(x, 1); })) {}
GlobalLPPool::GlobalLPPool(double p)
    : Layer(detail::function_layer("GlobalLPPool", [p](const Tensor& x) { return adaptive_lp_pool(x, p, 1); })) {
  require_order("GlobalLPPool", p);
}

}  // namespace weft::nn
