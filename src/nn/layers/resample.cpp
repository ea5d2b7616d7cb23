#include "weft/nn/resample.hpp"

#include <fmt/format.h>

#include <cmath>

#include "backend/backend.hpp"
#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/repeat.hpp"
#include "weft/transform/grad.hpp"

namespace weft::nn {

using detail::fail;
using detail::joined;

namespace {

/// The number of lengths.
int require_image(std::string_view caller, const Tensor& x) {
  if (x.rank() < 3 || detail::last_sizes(x.shape(), x.rank() - 2).elements() == 0) {
    fail("{}: the input has shape {}, but must be [batch, channels, lengths...], with no length of 0.", caller,
         x.shape());
  }
  return x.rank() - 2;
}

void check(const UpsampleOptions& options) {
  if (int{!options.size.empty()} + int{options.scale_factor.has_value()} + int{!options.scale_factors.empty()} != 1)
    fail("upsample: give either a size or a scale_factor, or scale_factors.");
  if (options.align_corners && options.mode == Interpolation::nearest)
    fail("upsample: align_corners needs a linear mode.");
  for (const double factor : options.scale_factor ? std::vector{*options.scale_factor} : options.scale_factors) {
    if (!(factor > 0 && factor <= 1e6))
      fail("upsample: the scale_factor is {}, but must be above 0 and at most 1e6.", factor);
  }
}

/// Of length number `index`. Empty if a size is given.
std::optional<double> factor_of(const UpsampleOptions& options, int index) {
  return options.scale_factors.empty() ? options.scale_factor : options.scale_factors[index];
}

/// Changes one length of an image, in two steps: it picks the neighbours of each new position, and blends them.
class AxisResizer {
 public:
  AxisResizer(const Tensor& x, int axis, std::int64_t count, const UpsampleOptions& options)
      : axis_(axis), length_(x.size(axis)), count_(count), is_nearest_(options.mode == Interpolation::nearest) {
    const std::optional<double> factor = factor_of(options, axis - 2);
    const double step = factor ? 1 / *factor : ratio(length_, count);
    if (!is_nearest_) {
      const Tensor positions = detail::iota({count}, detail::widest_float(x.device()), x);
      places_ = options.align_corners ? positions * ratio(length_ - 1, count - 1)
                                      : maximum((positions + 0.5) * step - 0.5, 0);
    } else if (count % length_ != 0 || step != ratio(length_, count)) {
      // PyTorch rounds this product to float32, and pretrained models depend on what it picks.
      places_ = detail::iota({count}, DType::f32, x) * step;
    }
  }

  bool picks_fewer() const { return (is_nearest_ ? 1 : 2) * count_ < length_; }

  /// The neighbours before all positions, and then those after them.
  Tensor picked(const Tensor& x) const {
    if (!places_.defined()) return repeat(x, count_ / length_, axis_);
    const Tensor before = places_.to(DType::i64);
    return take(x, minimum(is_nearest_ ? before : concat({before, before + 1}), length_ - 1), axis_);
  }

  Tensor blended(const Tensor& picks) const {
    if (is_nearest_) return picks;
    const Tensor y = detail::widened(detail::as_floating(picks));
    const Shape along = detail::with_size(detail::reduced_shape(y.shape(), ~detail::AxisMask{0}), axis_, count_);
    const Tensor share = reshape(places_ - floor(places_), along).to(real_dtype(y.dtype()));
    return mul_or_zero(slice(y, axis_, 0, count_), 1 - share) + mul_or_zero(slice(y, axis_, count_, 2 * count_), share);
  }

 private:
  static double ratio(std::int64_t a, std::int64_t b) {
    return static_cast<double>(a) / static_cast<double>(std::max<std::int64_t>(b, 1));
  }

  int axis_;
  std::int64_t length_, count_;
  bool is_nearest_;
  /// Where the new positions lie among the old. Undefined if each old one is just repeated.
  Tensor places_;
};

/// A grid point's neighbour on the axes so far: its row-major position, and its weight.
struct Corner {
  Tensor position;
  Tensor weight;
};

}  // namespace

Tensor upsample(const Tensor& x, const UpsampleOptions& options) {
  check(options);
  const int rank = require_image("upsample", x);
  if (!options.scale_factors.empty() && std::ssize(options.scale_factors) != rank)
    fail("upsample: there are {} scale_factors, but the input of shape {} has {} length(s).",
         options.scale_factors.size(), x.shape(), rank);
  Shape lengths =
      options.size.empty() ? detail::last_sizes(x.shape(), rank) : options.size.over(rank, "upsample: the size");
  for (int axis = 0; axis < rank; ++axis)
    lengths[axis] =
        static_cast<std::int64_t>(static_cast<double>(lengths[axis]) * factor_of(options, axis).value_or(1));
  if (std::ranges::min(lengths) < 1) fail("upsample: the lengths would be {}, but must be positive.", lengths);
  Tensor y = x;
  std::vector<AxisResizer> resizers;
  // Picking from all the axes that shrink comes first, so that few elements are converted and blended.
  for (int axis = 0; axis < rank; ++axis) {
    const AxisResizer& resizer = resizers.emplace_back(x, axis + 2, lengths[axis], options);
    if (resizer.picks_fewer()) y = resizer.picked(y);
  }
  for (const AxisResizer& resizer : resizers) y = resizer.blended(resizer.picks_fewer() ? y : resizer.picked(y));
  return is_half(x.dtype()) ? y.to(x.dtype()) : y;
}

Upsample::Upsample(const UpsampleOptions& options)
    : Layer(detail::function_layer(options.scale_factor ? fmt::format("Upsample x{}", *options.scale_factor)
                                   : options.size.empty()
                                       ? fmt::format("Upsample x{}", fmt::join(options.scale_factors, "x"))
                                       : "Upsample to " + detail::sizes_text(options.size),
                                   [=](const Tensor& x) { return upsample(x, options); })) {
  check(options);
}

Tensor grid_sample(const Tensor& x, const Tensor& grid, GridSampleOptions options) {
  const int rank = require_image("grid_sample", x);
  if (grid.rank() < 2 || grid.size(0) != x.size(0) || grid.size(-1) != rank || !is_floating(grid.dtype())) {
    fail("grid_sample: for an input of shape {}, the grid must be floating [{}, ..., {}], but is {}.", x.shape(),
         x.size(0), rank, grid.spec());
  }
  if (options.padding_mode != PadMode::zeros && options.padding_mode != PadMode::edge) {
    fail("grid_sample: the padding_mode must be zeros or edge.");
  }
  const Shape positions = detail::splice(detail::leading_sizes(grid.shape(), 1), 0, 1, {});
  const DType precision = result_type(result_type(real_dtype(x.dtype()), grid.dtype()), DType::f32);
  const Tensor points =
      moveaxis(reshape(detail::promoted(grid, precision), {x.size(0), 1, positions.elements(), rank}), -1, 0);

  std::vector<Corner> corners{{zeros({}, DType::i64), ones({}, points.dtype())}};
  Tensor nans = zeros({}, points.dtype());  // a NaN lies inside no image, but must not give 0
  for (int axis = 0; axis < rank; ++axis) {
    const std::int64_t length = x.size(axis + 2);
    const Tensor share = (points[rank - 1 - axis] + 1) / 2;
    Tensor place = options.align_corners ? share * (length - 1) : share * length - 0.5;
    nans += where(isnan(place), square(place), 0);
    if (options.padding_mode == PadMode::edge) place = hardtanh(place, 0, static_cast<double>(length - 1));
    const Tensor below = floor(place);
    std::vector<Corner> sides{{round(place), ones({}, place.dtype())}};
    if (options.mode == Interpolation::linear) sides = {{below, below + 1 - place}, {below + 1, place - below}};

    for (const Corner& corner : std::exchange(corners, {})) {
      for (const auto& [side, weight] : sides) {
        const Tensor is_inside = side >= 0 && side < length;
        corners.push_back({corner.position * length + where(is_inside, side, 0).to(DType::i64),
                           corner.weight * where(is_inside, weight, 0)});
      }
    }
  }
  return detail::rounded_once(x, [&](const Tensor& y) {
    const Tensor planes = reshape(y, {y.size(0), y.size(1), detail::last_sizes(y.shape(), rank).elements()});
    Tensor total = nans.to(y.dtype());
    for (const auto& [position, weight] : corners) {
      total += mul_or_zero(take_along_axis(planes, position), weight.to(real_dtype(y.dtype())));
    }
    return reshape(total, joined({y.size(0), y.size(1)}, positions));
  });
}

Tensor rotate(const Tensor& x, double radians, Interpolation mode) {
  if (x.rank() != 4) fail("rotate: the input has shape {}, but must be [batch, channels, height, width].", x.shape());
  const auto height = static_cast<double>(x.size(2));
  const auto width = static_cast<double>(x.size(3));
  const Tensor down = detail::iota({x.size(2), 1}, detail::widest_float(x.device()), x) - (height - 1) / 2;
  const Tensor right = detail::iota({x.size(3)}, detail::widest_float(x.device()), x) - (width - 1) / 2;
  const Tensor grid = stack({(right * std::cos(radians) - down * std::sin(radians)) * (2 / width),
                             (right * std::sin(radians) + down * std::cos(radians)) * (2 / height)},
                            -1);
  return grid_sample(x, broadcast_to(grid, joined({x.size(0)}, grid.shape())), {.mode = mode});
}

Tensor unfold(const Tensor& x, const PerAxis& size, const PatchOptions& options) {
  const int rank = require_image("unfold", x);
  detail::Sliding sliding("unfold", size.over(rank, "unfold: the size"), options.stride, options.padding,
                          options.dilation);
  const Shape positions = sliding.place(detail::last_sizes(x.shape(), rank));
  Tensor y = pad(x, sliding.widths());
  for (int axis = 0; axis < rank; ++axis) {
    const Tensor places = detail::iota({sliding.size[axis], 1}, DType::i64, x) * sliding.dilation[axis] +
                          detail::iota({positions[axis]}, DType::i64, x) * sliding.stride[axis];
    y = moveaxis(take(y, places, axis - rank), axis - rank - 1, axis + 2);
  }
  return reshape(y, {x.size(0), x.size(1) * sliding.size.elements(), positions.elements()});
}

Tensor fold(const Tensor& patches, const Shape& lengths, const PerAxis& size, const PatchOptions& options) {
  const std::int64_t taps = size.over(lengths.rank(), "fold: the size").elements();
  if (patches.rank() != 3 || taps < 1 || patches.size(1) % taps != 0) {
    fail("fold: the patches have shape {}, but must be [batch, channels times {} taps, positions].", patches.shape(),
         taps);
  }
  const Tensor values = detail::as_floating(patches);
  const Tensor image =
      zeros(joined({patches.size(0), patches.size(1) / taps}, lengths), values.dtype()).to(values.device());
  const auto [like, transposed] = vjp([&](const Tensor& x) { return unfold(x, size, options); }, image);
  if (like.shape() != patches.shape()) {
    fail("fold: the patches have shape {}, but an image of lengths {} has {}.", patches.shape(), lengths, like.shape());
  }
  return transposed(values);
}

}  // namespace weft::nn
