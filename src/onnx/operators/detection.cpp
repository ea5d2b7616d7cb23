// The operators on boxes. The sizes of their work depend on the boxes, so those must be known.

#include <cmath>

#include "onnx/operators/helpers.hpp"
#include "weft/ops/sort.hpp"

namespace weft::detail::onnx {

namespace {

struct Box {
  Box(const float* numbers, bool is_centred) {
    for (const int axis : {0, 1}) {
      const float first = numbers[axis], second = numbers[axis + 2];
      low[axis] = is_centred ? first - second / 2 : std::min(first, second);
      high[axis] = is_centred ? first + second / 2 : std::max(first, second);
    }
  }

  float area_shared_with(const Box& other) const {
    const auto side = [&](int axis) {
      return std::max(std::min(high[axis], other.high[axis]) - std::max(low[axis], other.low[axis]), 0.0F);
    };
    return side(0) * side(1);
  }

  /// The intersection over the union.
  float overlap(const Box& other) const {
    const float shared = area_shared_with(other);
    return shared > 0 ? shared / (area_shared_with(*this) + other.area_shared_with(other) - shared) : 0;
  }

  std::array<float, 2> low{}, high{};
};

Tensor suppressed(const Call& c) {
  const Shape shape = c.ranked(1, 3).shape();
  if (c[0].shape() != Shape{shape[0], shape[2], 4})
    fail("the boxes have shape {}, which does not suit the scores' {}.", c[0].shape(), shape);
  const std::vector<float> corners = c.known(0).to_vector<float>(), scores = c.known(1).to_vector<float>();
  const Integers order = argsort(c.known(1), -1, {.descending = true}).to_vector<std::int64_t>();
  const std::int64_t most = c.has(2) ? c.known_integer(2) : 0;
  const float most_overlap = c.has(3) ? c.known(3).item<float>() : 0;
  const double least_score = c.has(4) ? c.known(4).item<float>() : -kInfinity;
  const bool is_centred = c.flag("center_point_box");

  Integers chosen;
  for (std::int64_t row = 0; row * shape[2] < std::ssize(scores); ++row) {
    const std::int64_t image = row / shape[1];
    std::vector<Box> kept;
    for (const std::int64_t index : std::span(order).subspan(row * shape[2], shape[2])) {
      if (std::ssize(kept) >= most || !(scores[row * shape[2] + index] > least_score)) break;
      const Box box(&corners[(image * shape[2] + index) * 4], is_centred);
      if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > most_overlap; })) continue;
      kept.push_back(box);
      chosen.insert(chosen.end(), {image, row % shape[1], index});
    }
  }
  return tensor(chosen, {chosen.size() / 3, 3});
}

/// The means of one region's cells, as [channels, rows, columns].
Tensor aligned_region(const Call& c, const Tensor& image, const std::vector<double>& box) {
  const bool is_centred = c.text("coordinate_transformation_mode", c.opset() < 16 ? "" : "half_pixel") == "half_pixel";
  Leaves coordinates;
  Shape shape{image.size(1)};
  Tensor is_inside = scalar(true);
  for (const int axis : {0, 1}) {
    const double scale = c.real("spatial_scale", 1), start = box[1 - axis] * scale - (is_centred ? 0.5 : 0);
    const double length = std::max((box[3 - axis] - box[1 - axis]) * scale, is_centred ? -kInfinity : 1);
    const std::int64_t cells = c.count(axis == 0 ? "output_height" : "output_width", 1);
    const double enough = std::ceil(length / static_cast<double>(cells));
    if (!(enough < 1e6)) fail("a region has the length {}.", length);
    const std::int64_t samples = c.integer("sampling_ratio", 0) > 0 ? c.count("sampling_ratio")
                                                                    : static_cast<std::int64_t>(std::max(enough, 0.0));
    const Tensor at = along((arange(cells * samples, DType::f64) + 0.5) * length / (cells * samples) + start, axis, 2);
    is_inside = is_inside && at >= -1 && at <= image.size(2 + axis);
    coordinates.push_back(at);
    shape = followed_by(shape, {cells, samples});
  }
  const auto flat = [&](const Tensor& x) {
    return c.placed(reshape(broadcast_to(x, is_inside.shape()), {1, is_inside.size()}).to(image.dtype()));
  };
  const Tensor values = sampled(image, {flat(coordinates[0]), flat(coordinates[1])}, {.border = Border::edge});
  return sum(reshape(values * flat(is_inside), shape), {2, 4}) / std::max<std::int64_t>(shape[2] * shape[4], 1);
}

Tensor aligned_regions(const Call& c) {
  const Tensor x = c.ranked(0, 4);
  const Integers images = c.known_integers(2);
  const Tensor boxes = reshape(c.known(1), {images.size(), 4});
  Leaves regions;
  for (const std::int64_t image : images)
    regions.push_back(aligned_region(c, expand_dims(x[image], 0), boxes[std::ssize(regions)].to_vector<double>()));
  if (!regions.empty()) return stack(regions);
  return zeros({0, x.size(1), c.count("output_height", 1), c.count("output_width", 1)}, x.dtype());
}

}  // namespace

Operators detection_operators() {
  return {
      {"NonMaxSuppression", suppressed, "center_point_box", "34"},
      {"RoiAlign", aligned_regions,
       "coordinate_transformation_mode=half_pixel|output_half_pixel mode=avg output_height output_width sampling_ratio "
       "spatial_scale"},
  };
}

}  // namespace weft::detail::onnx
