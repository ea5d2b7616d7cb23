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

Tensor resized(const Tensor& x, int axis, std::int64_t count, const UpsampleOptions& options) {
  const std::optional<double> factor = factor_of(options, axis - 2);
  const std::int64_t length = x.size(axis);
  const auto ratio = [](std::int64_t a, std::int64_t b) {
    return static_cast<double>(a) / static_cast<double>(std::max<std::int64_t>(b, 1));
  };
  const double step = factor ? 1 / *factor : ratio(length, count);
  const auto at = [&](const Tensor& places) { return take(x, minimum(places.to(DType::i64), length - 1), axis); };
  if (options.mode == Interpolation::nearest) {
    if (count % length == 0 && step == ratio(length, count)) return repeat(x, count / length, axis);
    // PyTorch rounds this product to float32, and pretrained models depend on what it picks.
    return at(detail::iota({count}, DType::f32, x) * step);
  }
  const Tensor positions = detail::iota({count}, detail::widest_float(x.device()), x);
  const Tensor places =
      options.align_corners ? positions * ratio(length - 1, count - 1) : maximum((positions + 0.5) * step - 0.5, 0);
  const Shape along = detail::with_size(detail::reduced_shape(x.shape(), ~detail::AxisMask{0}), axis, count);
  // Only the elements that are picked are converted.
  const auto wide = [](const Tensor& y) { return detail::widened(detail::as_floating(y)); };
  const Tensor share = reshape(places - floor(places), along).to(real_dtype(wide(zeros({}, x.dtype())).dtype()));
  return mul_or_zero(wide(at(places)), 1 - share) + mul_or_zero(wide(at(places + 1)), share);
}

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
  for (int axis = 0; axis < rank; ++axis) y = resized(y, axis + 2, lengths[axis], options);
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
