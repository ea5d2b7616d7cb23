#include "weft/nn/pool.hpp"

#include <cmath>

#include <bit>
#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "ops/window.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/norm.hpp"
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

/// A power of two by which the sum over a window cannot overflow.
double tap_weight(const Sliding& sliding) {
  return 1 / static_cast<double>(std::bit_ceil<std::uint64_t>(sliding.size.elements()));
}

/// Each window's largest element, or with `Op::conv` its sum times `tap_weight`.
Tensor slide(Op op, const Tensor& x, const Sliding& sliding, const Shape& positions) {
  const Shape leading = detail::leading_sizes(x.shape(), sliding.rank());
  const Shape planes{leading.elements(), 1, 1};
  const Tensor image = reshape(x, joined(planes, last_sizes(x.shape(), sliding.rank())));
  const Shape shape = joined(planes, positions);
  const Tensor y =
      op == Op::conv
          ? apply_window(op, shape, {image, full(joined({1, 1, 1}, sliding.size), tap_weight(sliding), x.dtype())},
                         sliding.window())
          : apply_window(op, shape, {image}, sliding.window());
  return reshape(y, joined(leading, positions));
}

/// The windows along one axis, as matrices with a row for each window and a column for each tap.
struct Taps {
  Tensor places;
  Tensor is_inside;
};

Taps sliding_taps(const Tensor& x, const Sliding& sliding, const Shape& positions, int axis) {
  const Tensor places = detail::iota({positions[axis], 1}, DType::i64, x) * sliding.stride[axis] +
                        detail::iota({sliding.size[axis]}, DType::i64, x) * sliding.dilation[axis] -
                        sliding.before[axis];
  return {places, places >= 0 && places < x.size(axis - sliding.rank())};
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
    const Tensor places = sliding_taps(x, sliding, positions, axis).places;
    const Tensor counts = maximum(sum(places >= low && places < high, -1), 1).to(x.dtype());
    total *= reshape(counts, detail::reduced_shape(positions, ~detail::axis_bit(axis)));
  }
  return total;
}

void require_order(std::string_view caller, double p) {
  if (!(p > 0 && std::isfinite(p))) fail("{}: p is {}, but must be positive and finite.", caller, p);
}

/// For `count` windows that cover `length`. They may differ in size, and overlap.
Taps adaptive_taps(const Tensor& x, std::int64_t length, std::int64_t count) {
  const Tensor position = detail::iota({count, 1}, DType::i64, x);
  const Tensor end = floor_divide((position + 1) * length + (count - 1), count);
  const Tensor places = floor_divide(position * length, count) +
                        detail::iota({length / count + (length % count == 0 ? 0 : 2)}, DType::i64, x);
  return {places, places < end};
}

/// `reduce(windows, axes)`, where `axes` are those of the taps, and a tap outside the image holds `fill`.
Tensor reduce_windows(const Tensor& x, const std::vector<Taps>& taps, Scalar fill, const auto& reduce) {
  const int rank = static_cast<int>(taps.size());
  const Shape leading = detail::leading_sizes(x.shape(), rank);
  Tensor windows = reshape(x, joined({leading.elements()}, last_sizes(x.shape(), rank)));
  std::vector<int> axes;
  for (const auto& [places, is_inside] : taps) {
    const int axis = 1 + 2 * static_cast<int>(axes.size());
    windows = take(windows, clip(places, 0, windows.size(axis) - 1), axis);
    const Shape along = joined(places.shape(), std::vector(windows.rank() - axis - 2, 1));
    windows = where(reshape(is_inside, along), windows, scalar(fill.to(x.dtype())));
    axes.push_back(axis + 1);
  }
  const Tensor y = reduce(windows, axes);
  return reshape(y, joined(leading, last_sizes(y.shape(), rank)));
}

/// The p-norm of each window.
Tensor lp_norms(std::string_view caller, const Tensor& x, double p, const std::vector<Taps>& taps) {
  require_order(caller, p);
  detail::refuse_complex(caller, x.dtype());
  return reduce_windows(
      x, taps, 0, [&](const Tensor& windows, const Axes& axes) { return linalg::norm(windows, axes, {.ord = p}); });
}

std::vector<Taps> all_sliding_taps(const Tensor& x, const Sliding& sliding, const Shape& positions) {
  std::vector<Taps> taps;
  for (int axis = 0; axis < sliding.rank(); ++axis) taps.push_back(sliding_taps(x, sliding, positions, axis));
  return taps;
}

enum class Summary : std::uint8_t { max, mean };

/// Pools one axis to `count` positions.
Tensor adapt_axis(Summary summary, const Tensor& x, int axis, std::int64_t count) {
  const std::int64_t length = x.size(axis);
  const Tensor lines = moveaxis(x, axis, -1);
  Tensor windows;
  Tensor is_inside;
  if (length % count == 0) {
    windows = reshape(lines, detail::splice(lines.shape(), x.rank() - 1, 1, {count, length / count}));
  } else {
    const Taps taps = adaptive_taps(x, length, count);
    is_inside = taps.is_inside;
    // A tap outside its window repeats the first.
    windows = take(lines, where(is_inside, taps.places, slice(taps.places, -1, 0, 1)), -1);
  }
  if (summary == Summary::max) {
    return moveaxis(squeeze(take_along_axis(windows, argmax(windows, -1, {.keepdims = true})), -1), -1, axis);
  }
  if (length % count == 0) return moveaxis(mean(windows, -1), -1, axis);
  const Tensor share = sum(is_inside, -1).to(real_dtype(x.dtype())) / windows.size(-1);
  return moveaxis(mean(where(is_inside, windows, 0), -1) / share, -1, axis);
}

/// The number of windows on each pooled axis.
Shape adaptive_counts(std::string_view caller, const Tensor& x, const PerAxis& output_size) {
  const Shape counts = sizes_for(caller, x, output_size);
  const Shape lengths = last_sizes(x.shape(), counts.rank());
  if (std::ranges::min(counts) < 1 || lengths.elements() == 0) {
    fail("{}: the lengths {} cannot be pooled to {}. All must be positive.", caller, lengths, counts);
  }
  return counts;
}

Tensor adapt(std::string_view caller, Summary summary, const Tensor& x, const PerAxis& output_size) {
  const Shape counts = adaptive_counts(caller, x, output_size);
  const Shape lengths = last_sizes(x.shape(), counts.rank());
  const auto pool = [&](const Tensor& y) {
    if (counts.elements() == 1) {
      const Shape leading = detail::leading_sizes(y.shape(), counts.rank());
      const Tensor flat = reshape(y, joined(leading, {lengths.elements()}));
      return reshape(adapt_axis(summary, flat, -1, 1), joined(leading, counts));
    }
    // The last axis goes first, so that a tie goes to the first element in row-major order.
    Tensor pooled = y;
    for (int axis = -1; axis >= -counts.rank(); --axis) pooled = adapt_axis(summary, pooled, axis, counts[axis]);
    return pooled;
  };
  return summary == Summary::max && is_integer(x.dtype()) ? pool(x) : rounded_once(x, pool);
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
  if (is_integer(x.dtype())) {
    return reduce_windows(x, all_sliding_taps(x, sliding, positions), detail::reduction_identity(Op::max, x.dtype()),
                          [](const Tensor& windows, const Axes& axes) { return max(windows, axes); });
  }
  return slide(Op::max_pool, detail::as_floating(x), sliding, positions);
}

Tensor mean_pool(const Tensor& x, const PerAxis& size, const PoolOptions& options) {
  Sliding sliding = sliding_for("mean_pool", sizes_for("mean_pool", x, size), options);
  const Shape positions = sliding.place(last_sizes(x.shape(), sliding.rank()), options.ceil_mode);
  return rounded_once(x, [&](const Tensor& y) {
    return slide(Op::conv, y, sliding, positions) /
           (taps_counted(y, sliding, positions, options.count_include_pad) * tap_weight(sliding));
  });
}

Tensor lp_pool(const Tensor& x, double p, const PerAxis& size, const PoolOptions& options) {
  Sliding sliding = sliding_for("lp_pool", sizes_for("lp_pool", x, size), options);
  const Shape positions = sliding.place(last_sizes(x.shape(), sliding.rank()), options.ceil_mode);
  return rounded_once(x, [&](const Tensor& y) {
    const Tensor norms = lp_norms("lp_pool", y, p, all_sliding_taps(y, sliding, positions));
    // As in PyTorch, a window that `ceil_mode` cuts short is scaled up to the whole size.
    return norms * pow(sliding.size.elements() / taps_counted(y, sliding, positions, options.count_include_pad), 1 / p);
  });
}

Tensor adaptive_max_pool(const Tensor& x, const PerAxis& output_size) {
  return adapt("adaptive_max_pool", Summary::max, x, output_size);
}

Tensor adaptive_mean_pool(const Tensor& x, const PerAxis& output_size) {
  return adapt("adaptive_mean_pool", Summary::mean, x, output_size);
}

Tensor adaptive_lp_pool(const Tensor& x, double p, const PerAxis& output_size) {
  constexpr std::string_view kCaller = "adaptive_lp_pool";
  const Shape counts = adaptive_counts(kCaller, x, output_size);
  std::vector<Taps> taps;
  for (int axis = -counts.rank(); axis < 0; ++axis) taps.push_back(adaptive_taps(x, x.size(axis), counts[axis]));
  return lp_norms(kCaller, x, p, taps);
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
