// Images at other positions.

#include <cmath>

#include "onnx/operators/helpers.hpp"

namespace weft::detail::onnx {

namespace {

/// Keys's cubic kernel, at a distance that is not negative.
Tensor cubic_weight(const Tensor& d, double a) {
  return where(d <= 1, ((a + 2) * d - (a + 3)) * d * d + 1, where(d < 2, ((d - 5) * d + 8) * d * a - 4 * a, 0));
}

/// `x` folded into [low, high].
Tensor reflected(const Tensor& x, double low, double high) {
  const double range = high - low;
  return range > 0 ? high - abs(remainder(x - low, 2 * range) - range) : full_like(x, low);
}

/// One axis of a Resize.
struct Stretch {
  /// Where each element of the result lies in the input, in float64.
  Tensor sources(const std::string& mode) const {
    const Tensor x = arange(length, DType::f64);
    const auto old = static_cast<double>(before), last = static_cast<double>(length - 1);
    if (mode == "asymmetric") return x / scale;
    if (mode == "align_corners") return length > 1 ? x * (old - 1) / last : x;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (mode == "tf_crop_and_resize")
      return (length > 1 ? x * (end - start) / last + start : x + (start + end) / 2) * (old - 1);
    if (mode == "pytorch_half_pixel" && length == 1) return zeros_like(x);
    const double offset = mode == "half_pixel_symmetric" ? (old - static_cast<double>(length) / scale) / 2 : 0;
    return (x + 0.5) / scale - 0.5 + offset;
  }

  int axis;
  std::int64_t before;
  std::int64_t length = 0;
  double scale = 1;
  double start = 0, end = 1;  // of the region of interest
};

Tensor nearest_sources(const Tensor& at, const std::string& rounding) {
  if (rounding == "floor") return floor(at);
  if (rounding == "ceil") return ceil(at);
  return rounding == "round_prefer_ceil" ? floor(at + 0.5) : ceil(at - 0.5);
}

Tensor stretched(const Call& c, const Tensor& x, const Stretch& how, bool is_old) {
  const std::string transformation = is_old ? "asymmetric" : c.text("coordinate_transformation_mode", "half_pixel");
  const std::string mode = c.text("mode", "nearest");
  const Tensor at = how.sources(transformation);
  const auto taken = [&](const Tensor& places) {
    return take(x, c.placed(clip(places, 0, how.before - 1).to(DType::i64)), how.axis);
  };
  if (mode == "nearest") return taken(nearest_sources(at, is_old ? "floor" : c.text("nearest_mode")));

  const double squeezing = c.flag("antialias") ? std::min(how.scale, 1.0) : 1;
  const auto reach = static_cast<std::int64_t>(std::ceil(std::min((mode == "cubic" ? 2 : 1) / squeezing, 1e9)));
  const Tensor places = floor(at) + expand_dims(arange(1 - reach, reach + 1), 1);
  const Tensor distances = abs(places - at) * squeezing;
  Tensor weights = mode == "cubic" ? cubic_weight(distances, c.real("cubic_coeff_a", -0.75)) : relu(1 - distances);
  if (c.flag("exclude_outside")) weights = where(places >= 0 && places < how.before, weights, 0);
  weights = c.placed((weights / sum(weights, 0)).to(x.dtype()));
  Leaves terms;
  for (std::int64_t tap = 0; tap < 2 * reach; ++tap)
    terms.push_back(taken(places[tap]) * along(weights[tap], how.axis, x.rank()));
  return add_all(terms);
}

std::vector<Stretch> stretches(const Call& c, bool is_old) {
  const auto numbers = [&](std::size_t input) {
    return c.has(input) ? c.known(input).to_vector<double>() : std::vector<double>();
  };
  const std::vector<double> scales = numbers(is_old ? 1 : 2), sizes = numbers(3);
  const bool crops = c.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  const std::vector<double> region = crops ? numbers(1) : std::vector<double>();
  std::vector<Stretch> all;
  const Axes every = axes_between(0, c[0].rank());
  for (const std::int64_t axis : c.has("axes") ? c.integers("axes") : Integers(every.begin(), every.end()))
    all.push_back({checked_axis(axis, c[0].rank()), c[0].size(axis)});
  if ((sizes.empty() ? scales : sizes).size() != all.size() || (crops && region.size() != 2 * all.size()))
    fail("it needs a scale or a size for each of {} axes.", all.size());

  const std::string policy = sizes.empty() ? "" : c.text("keep_aspect_ratio_policy", "stretch");
  for (std::size_t index = 0; index < all.size(); ++index) {
    all[index].scale = sizes.empty() ? scales[index] : sizes[index] / static_cast<double>(all[index].before);
    if (crops) std::tie(all[index].start, all[index].end) = std::pair{region[index], region[index + all.size()]};
  }
  const auto [least, most] =
      all.empty() ? std::ranges::minmax_result<Stretch>() : std::ranges::minmax(all, {}, &Stretch::scale);
  for (Stretch& each : all) {
    if (policy.starts_with("not_")) each.scale = policy == "not_larger" ? least.scale : most.scale;
    const double exact = each.scale * static_cast<double>(each.before);
    if (!(each.scale > 0 && exact < 1e12)) fail("the scale of axis {} is {}.", each.axis, each.scale);
    // A scale is a float32, so the product is rounded as one.
    each.length =
        static_cast<std::int64_t>(sizes.empty() ? static_cast<float>(exact * (each.end - each.start)) : exact + 0.5);
  }
  return all;
}

Tensor resized(const Call& c) {
  const bool is_old = c.opset() < 11 || c.node().op_type == "Upsample";
  const bool crops = c.text("coordinate_transformation_mode") == "tf_crop_and_resize";
  Tensor x = is_floating(c[0].dtype()) || c.text("mode", "nearest") == "nearest" ? c[0] : c[0].to(DType::f64);
  Tensor is_inside = scalar(true);
  for (const Stretch& how : stretches(c, is_old)) {
    if (how.scale == 1 && how.start == 0 && how.end == 1) continue;
    x = stretched(c, x, how, is_old);
    const Tensor at = along(how.sources("tf_crop_and_resize"), how.axis, x.rank());
    if (crops) is_inside = is_inside && at >= 0 && at <= how.before - 1;
  }
  if (crops) x = where(c.placed(is_inside), x, c.real("extrapolation_value", 0));
  return (x.dtype() == c[0].dtype() ? x : round(x)).to(c[0].dtype());
}

Tensor sampled_on_grid(const Call& c) {
  const Tensor x = c.ranked(0, 3, kMaxRank), grid = c.ranked(1, x.rank());
  const std::string mode = c.text("mode", "linear"), border = c.text("padding_mode", "zeros");
  const Sampling how{mode == "nearest"         ? 1
                     : mode.ends_with("cubic") ? 4
                                               : 2,
                     border == "zeros"    ? Border::zeros
                     : border == "border" ? Border::edge
                                          : Border::reflection,
                     c.flag("align_corners")};
  const Shape positions = sizes_of(grid, 1, grid.rank() - 1);
  const Tensor points = moveaxis(reshape(grid, {x.size(0), positions.elements(), x.rank() - 2}), -1, 0);
  Leaves coordinates;
  for (int axis = 2; axis < x.rank(); ++axis) {
    const Tensor share = (points[x.rank() - 1 - axis] + 1) / 2;
    coordinates.push_back(how.align_corners ? share * (x.size(axis) - 1) : share * x.size(axis) - 0.5);
  }
  return reshape(sampled(x, coordinates, how), followed_by(sizes_of(x, 0, 2), positions)).to(x.dtype());
}

Tensor affine_grid(const Call& c) {
  const Tensor theta = c.ranked(0, 3), like = placeholder(c.known_integers(1));
  const Shape lengths = sizes_of(like, std::min(like.rank(), 2));
  Leaves parts;
  for (int axis = lengths.rank() - 1; axis >= 0; --axis) {
    const Tensor steps = along(iota({lengths[axis]}, theta.dtype(), theta), axis, lengths.rank());
    const Tensor share =
        c.flag("align_corners") ? steps / std::max<std::int64_t>(lengths[axis] - 1, 1) : (steps + 0.5) / lengths[axis];
    parts.push_back(broadcast_to(2 * share - 1, lengths));
  }
  parts.push_back(ones(lengths, theta.dtype()));
  const Tensor points = matmul(reshape(stack(parts, -1), {lengths.elements(), parts.size()}), transpose(theta));
  return reshape(points, followed_by(followed_by({theta.size(0)}, lengths), {lengths.rank()}));
}

}  // namespace

Tensor sampled(const Tensor& x, const Leaves& coordinates, Sampling how) {
  struct Corner {
    Tensor place, weight;
  };
  std::vector<Corner> corners{{zeros({}, DType::i64), ones({}, coordinates[0].dtype())}};
  for (int axis = 2; axis < x.rank(); ++axis) {
    const auto last = static_cast<double>(x.size(axis) - 1);
    const double margin = how.align_corners ? 0 : 0.5;
    const auto brought_in = [&](const Tensor& at) {
      return clip(how.border == Border::reflection ? reflected(at, -margin, last + margin) : at, 0, last);
    };
    // A cubic brings each of its taps in, and the others their point.
    const Tensor at =
        how.border == Border::zeros || how.taps == 4 ? coordinates[axis - 2] : brought_in(coordinates[axis - 2]);
    std::vector<Corner> more;
    for (int tap = 0; tap < how.taps; ++tap) {
      const Tensor place = how.taps == 1 ? round(at) : floor(at) + (tap + 1 - how.taps / 2);
      Tensor weight = how.taps == 1   ? ones_like(at)
                      : how.taps == 4 ? cubic_weight(abs(at - place), -0.75)
                      : tap == 0      ? 1 - (at - place)
                                      : at - (place - 1);
      if (how.border == Border::zeros) weight = where(place >= 0 && place <= last, weight, 0);
      const Tensor index = brought_in(place).to(DType::i64);
      for (const Corner& corner : corners)
        more.push_back({corner.place * x.size(axis) + index, corner.weight * weight});
    }
    corners = std::move(more);
  }
  const Tensor planes = reshape(x, {x.size(0), x.size(1), sizes_of(x, 2).elements()});
  Leaves terms;
  for (const auto& [place, weight] : corners)
    terms.push_back(take_along_axis(planes, expand_dims(place, 1), 2) * expand_dims(weight, 1));
  return add_all(terms);
}

Operators resampling_operators() {
  return {
      {"AffineGrid", affine_grid, "align_corners"},
      {"GridSample", sampled_on_grid,
       "align_corners mode=nearest|linear|cubic|bilinear|bicubic padding_mode=zeros|border|reflection", "", 20},
      {"Resize", resized,
       "antialias axes cubic_coeff_a exclude_outside extrapolation_value mode=nearest|linear|cubic "
       "coordinate_transformation_mode=half_pixel|half_pixel_symmetric|pytorch_half_pixel|align_corners|asymmetric|"
       "tf_half_pixel_for_nn|tf_crop_and_resize keep_aspect_ratio_policy=stretch|not_larger|not_smaller "
       "nearest_mode=round_prefer_floor|round_prefer_ceil|floor|ceil",
       "123", 13},
      {"Upsample", resized, "mode=nearest|linear", "1"},
  };
}

}  // namespace weft::detail::onnx
