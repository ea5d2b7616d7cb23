// The operators that make tensors, or move their elements in a way that the shapes decide.

#include <cmath>

#include "onnx/operators/helpers.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/ops/repeat.hpp"

namespace weft::detail::onnx {

Tensor padded_or_cut(Tensor x, std::vector<PadWidth> widths, PadOptions options) {
  for (int index = 0; index < std::ssize(widths); ++index) {
    auto& [before, after] = widths[index];
    const int axis = index - static_cast<int>(widths.size());
    const std::int64_t length = x.size(axis);
    if (std::min(before, after) < -INT32_MAX || std::max(before, after) > INT32_MAX || length + before + after < 0)
      fail("the padding {} and {} does not suit an axis of {}.", before, after, length);
    const std::int64_t first = std::clamp<std::int64_t>(-before, 0, length);
    const std::int64_t end = std::clamp(length + after, first, length), whole = length + before + after;
    x = slice(x, axis, first, end);
    before = std::clamp<std::int64_t>(before, 0, whole);
    after = whole - before - (end - first);
  }
  return pad(x, widths, options);
}

namespace {

/// The axes that a node names, or else the first `count`.
std::vector<int> named_axes(const Integers& given, std::size_t count, int rank) {
  if (!given.empty() && given.size() != count) fail("it has {} axes, but numbers for {}.", given.size(), count);
  std::vector<int> axes;
  for (std::size_t index = 0; index < count; ++index)
    axes.push_back(checked_axis(given.empty() ? static_cast<std::int64_t>(index) : given[index], rank));
  return axes;
}

Tensor constant_value(const Call& c) {
  if (c.node().attributes.size() != 1) fail("it must have one attribute.");
  const Attribute& given = c.node().attributes[0];
  if (given.value.defined()) return given.value;
  const Tensor values = given.name.starts_with("value_float") ? tensor(given.floats) : tensor(given.ints);
  return given.name.ends_with('s') ? values : reshape(values, {});
}

Tensor filled_shape(const Call& c) {
  const Attribute* given = c.node().find("value");
  const Tensor value = given != nullptr ? given->value : scalar(0.0F);
  if (value.size() != 1) fail("the value must be one number, but is a {}.", value.spec());
  return full(c.known_integers(0), host_values("ConstantOfShape", value).first(), value.dtype());
}

Tensor range_between(const Call& c) {
  const DType dtype = c[0].dtype();
  if (is_integer(dtype)) return arange(c.known_integer(0), c.known_integer(1), c.known_integer(2), dtype);
  // The length is found in the operands' own precision.
  const auto count = ceil((widened(c.known(1)) - c.known(0)) / c.known(2)).item<double>();
  if (!(count < 1e15)) fail("the range would have {} elements.", count);
  return (arange(static_cast<std::int64_t>(std::max(count, 0.0)), widened(c[0]).dtype()) * c[2] + c[0]).to(dtype);
}

Tensor shape_part(const Call& c) {
  const Tensor all = tensor(Integers(c[0].shape().begin(), c[0].shape().end()));
  return slice(all, 0, c.integer("start", 0), c.integer("end", kMaxRank));
}

Tensor reshaped(const Call& c) {
  Shape shape = c.known_integers(1);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 0 && !c.flag("allowzero")) shape[axis] = c[0].size(axis);
  }
  return reshape(c[0], shape);
}

Tensor as_matrix(const Call& c) {
  const int axis = c.integer("axis", 1) == c[0].rank() ? c[0].rank() : c.axis(1, c[0].rank());
  return reshape(c[0], {sizes_of(c[0], 0, axis).elements(), sizes_of(c[0], axis).elements()});
}

Tensor squeezed(const Call& c) {
  return squeeze(c[0], c.has(1) || c.has("axes") ? Axes(c.integers("axes", 1)) : axes_in(unit_axes(c[0].shape())));
}

Tensor transposed(const Call& c) {
  const Axes all = axes_between(0, c[0].rank());
  return permute_dims(c[0], c.has("perm")
                                ? c.integers("perm")
                                : Integers(std::reverse_iterator(all.end()), std::reverse_iterator(all.begin())));
}

Values split_apart(const Call& c) {
  const int axis = c.axis(0, c[0].rank());
  const std::int64_t length = c[0].size(axis), count = std::ssize(c.node().outputs);
  const Integers sizes = c.integers("split", 1);
  Values parts;
  std::int64_t start = 0;
  for (std::int64_t part = 0; part < count && (sizes.empty() || std::ssize(sizes) == count); ++part) {
    const std::int64_t size = sizes.empty() ? std::min(ceil_div(length, count), length - start) : sizes[part];
    if (size < 0 || size > length - start) break;
    parts.emplace_back(slice(c[0], axis, start, start + size));
    start += size;
  }
  if (start != length || std::ssize(parts) != count)
    fail("its {} parts do not add up to the length {}.", count, length);
  return parts;
}

Tensor sliced(const Call& c) {
  Tensor x = c[0];
  const Integers starts = c.integers("starts", 1), ends = c.integers("ends", 2);
  const Integers steps = c.has(4) ? c.known_integers(4) : Integers(starts.size(), 1);
  if (ends.size() != starts.size() || steps.size() != starts.size())
    fail("its starts, ends and steps differ in number.");
  const std::vector<int> axes = named_axes(c.integers("axes", 3), starts.size(), x.rank());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    // Unlike Python's, a start before the first element is the first element, also going backwards.
    const std::int64_t length = x.size(axes[index]);
    x = slice(x, axes[index], std::clamp(starts[index], -length, length), std::clamp(ends[index], -length - 1, length),
              std::clamp(steps[index], -length - 1, length + 1));
  }
  return x;
}

Tensor padded_by_node(const Call& c) {
  const Tensor x = c[0];
  const Integers pads = c.integers("pads", 1);
  const std::vector<int> axes = named_axes(c.integers("axes", 3), pads.size() / 2, x.rank());
  std::vector<PadWidth> widths(x.rank());
  for (std::size_t index = 0; index < axes.size(); ++index)
    widths[axes[index]] = {pads[index], pads[index + axes.size()]};
  const std::string mode = c.text("mode", "constant");
  if (mode != "constant") {
    return padded_or_cut(x, widths,
                         {mode == "reflect" ? PadMode::reflect
                          : mode == "edge"  ? PadMode::edge
                                            : PadMode::wrap});
  }
  if (!c.has(2) || c[2].size() == 0) return padded_or_cut(x, widths, {.value = c.real("value", 0)});
  if (c.is_known(2) && !is_recorded(c[2])) return padded_or_cut(x, widths, {.value = host_values("Pad", c[2]).first()});
  return where(padded_or_cut(full(x.shape(), true), widths), padded_or_cut(x, widths), reshape(c[2], {}));
}

Tensor centred(const Call& c) {
  const Integers lengths = c.known_integers(1);
  const std::vector<int> axes = named_axes(c.integers("axes"), lengths.size(), c[0].rank());
  std::vector<PadWidth> widths(c[0].rank());
  for (std::size_t index = 0; index < axes.size(); ++index) {
    const std::int64_t more = std::max<std::int64_t>(lengths[index], -1) - c[0].size(axes[index]);
    widths[axes[index]] = {more / 2, more - more / 2};
  }
  return padded_or_cut(c[0], widths);
}

Tensor depth_to_space(const Call& c) {
  const Tensor x = c.ranked(0, 4);
  const std::int64_t block = c.count("blocksize"), n = x.size(0), h = x.size(2), w = x.size(3);
  const std::int64_t channels = x.size(1) / block / block;
  const Tensor y = c.text("mode") == "CRD"
                       ? permute_dims(reshape(x, {n, channels, block, block, h, w}), {0, 1, 4, 2, 5, 3})
                       : permute_dims(reshape(x, {n, block, block, channels, h, w}), {0, 3, 4, 1, 5, 2});
  return reshape(y, {n, channels, h * block, w * block});
}

Tensor space_to_depth(const Call& c) {
  const Tensor x = c.ranked(0, 4);
  const std::int64_t block = c.count("blocksize"), h = x.size(2) / block, w = x.size(3) / block;
  const Tensor blocks = reshape(x, {x.size(0), x.size(1), h, block, w, block});
  const Tensor y = permute_dims(blocks, c.text("mode") == "CRD" ? Axes{0, 1, 3, 5, 2, 4} : Axes{0, 3, 5, 1, 2, 4});
  return reshape(y, {x.size(0), x.size(1) * block * block, h, w});
}

Tensor triangle(const Call& c) {
  const Tensor x = c.ranked(0, 2, kMaxRank);
  const Tensor diagonal = positions_on(x, x.rank() - 1) - positions_on(x, x.rank() - 2);
  const Tensor k = c.has(1) ? reshape(c[1], {}) : scalar(0);
  return where(c.flag("upper", true) ? diagonal >= k : diagonal <= k, x, zeros({}, x.dtype()));
}

Tensor eye_like(const Call& c) {
  const Tensor x = c.ranked(0, 2);
  return eye(x.size(0), x.size(1), {c.integer("k", 0), c.dtype("dtype", x.dtype())});
}

}  // namespace

Operators shape_operators() {
  using C = const Call&;
  return {
      {"CenterCropPad", centred, "axes"},
      {"Concat", +[](C c) { return concat(c.from(0), c.integer("axis")); }, "axis"},
      {"Constant", constant_value, "value value_float value_floats value_int value_ints"},
      {"ConstantOfShape", filled_shape, "value"},
      {"DepthToSpace", depth_to_space, "blocksize mode=DCR|CRD"},
      {"Expand", +[](C c) { return broadcast_to(c[0], weft::broadcast_shapes({c[0].shape(), c.known_integers(1)})); }},
      {"EyeLike", eye_like, "dtype k", "0"},
      {"Flatten", as_matrix, "axis"},
      {"Identity", +[](C c) { return c.values(); }},
      {"Pad", padded_by_node, "mode=constant|reflect|edge|wrap pads value", "2"},
      {"Range", range_between, "stash_type", "012"},
      {"Reshape", reshaped, "allowzero"},
      {"Shape", shape_part, "start end"},
      {"Size", +[](C c) { return scalar(c[0].size()); }},
      {"Slice", sliced, "axes ends starts"},
      {"SpaceToDepth", space_to_depth, "blocksize mode=DCR|CRD"},
      {"Split", split_apart, "axis num_outputs split"},
      {"Squeeze", squeezed, "axes"},
      {"Tile", +[](C c) { return tile(c[0], c.known_integers(1)); }},
      {"Transpose", transposed, "perm"},
      {"Trilu", triangle, "upper"},
      {"Unsqueeze", +[](C c) { return expand_dims(c[0], c.integers("axes", 1)); }, "axes"},
  };
}

}  // namespace weft::detail::onnx
