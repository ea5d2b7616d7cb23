// Convolution and pooling.

#include "onnx/operators/helpers.hpp"
#include "weft/nn/conv.hpp"
#include "weft/nn/pool.hpp"
#include "weft/nn/resample.hpp"
#include "weft/ops/norm.hpp"
#include "weft/transform/grad.hpp"

namespace weft::detail::onnx {

namespace {

/// The attributes that place a window on [batch, channels, lengths...].
struct Geometry {
  Geometry(const Call& c, const Shape& sizes)
      : kernel(sizes),
        strides(c.sizes("strides", sizes.size(), 1)),
        dilations(c.sizes("dilations", sizes.size(), 1)),
        auto_pad(c.text("auto_pad", "NOTSET")) {
    const Integers given = c.sizes("pads", 2 * sizes.size(), 0);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) pads.push_back({given[axis], given[axis + sizes.size()]});
    if (std::ranges::count(strides, 0) > 0) fail("a stride is 0.");
  }

  bool is_same() const { return auto_pad.starts_with("SAME"); }
  std::int64_t reach(int axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }

  void share_out(int axis, std::int64_t total) {
    const std::int64_t half = total >> 1;
    pads[axis] = auto_pad == "SAME_UPPER" ? PadWidth{half, total - half} : PadWidth{total - half, half};
  }

  /// Works out the padding that `auto_pad` asks for.
  Geometry& placed_on(const Tensor& x) {
    for (int axis = 0; is_same() && axis < kernel.rank(); ++axis) {
      const std::int64_t length = x.size(2 + axis);
      share_out(axis, std::max<std::int64_t>(
                          (ceil_div(length, strides[axis]) - 1) * strides[axis] + reach(axis) - length, 0));
    }
    return *this;
  }

  Shape kernel;
  Shape strides;
  Shape dilations;
  std::string auto_pad;
  std::vector<PadWidth> pads;
};

Geometry pool_geometry(const Call& c) {
  const Tensor x = c.ranked(0, 3, kMaxRank);
  return Geometry(c, c.sizes("kernel_shape", x.rank() - 2, 0)).placed_on(x);
}

nn::PoolOptions pool_options(const Call& c, const Geometry& at) {
  return {at.strides, at.pads, at.dilations, c.flag("ceil_mode") && at.auto_pad == "NOTSET",
          c.flag("count_include_pad")};
}

Tensor transposed_convolution(const Call& c) {
  const Tensor x = c.ranked(0, 3, kMaxRank), weight = c.ranked(1, x.rank());
  Geometry at(c, sizes_of(weight, 2));
  const Integers extra = c.sizes("output_padding", at.kernel.size(), 0);
  const Integers wanted = c.sizes("output_shape", at.kernel.size(), 0);
  bool is_usual = true;
  for (int axis = 0; axis < at.kernel.rank(); ++axis) {
    const std::int64_t whole = (x.size(2 + axis) - 1) * at.strides[axis] + at.reach(axis) + extra[axis];
    if (c.has("output_shape") || at.is_same()) {
      const std::int64_t total = whole - (c.has("output_shape") ? wanted[axis] : x.size(2 + axis) * at.strides[axis]);
      total < 0 ? void(at.pads[axis] = {0, total}) : at.share_out(axis, total);
    }
    is_usual = is_usual && at.pads[axis].after >= 0 && extra[axis] < at.strides[axis];
  }
  nn::ConvTransposeOptions options{.stride = at.strides, .groups = c.count("group", 1), .dilation = at.dilations};
  if (is_usual) {
    options.padding = at.pads;
    options.output_padding = Shape(extra);
    return nn::conv_transpose(x, weight, c.optional(2), options);
  }
  for (std::size_t axis = 0; axis < extra.size(); ++axis)
    at.pads[axis] = {-at.pads[axis].before, extra[axis] - at.pads[axis].after};
  const Tensor y = padded_or_cut(nn::conv_transpose(x, weight, options), at.pads);
  return c.has(2) ? y + along(c[2], 1, y.rank()) : y;
}

Values causal_convolution(const Call& c) {
  const Tensor x = c.ranked(0, 3), weight = c.ranked(1, 3);
  const std::int64_t dilation = c.count("dilation", 1), length = x.size(2);
  const Tensor past = c.has(3) ? c[3] : zeros({x.size(0), x.size(1), (weight.size(2) - 1) * dilation}, x.dtype());
  const Tensor all = concat({past, x}, 2);
  Tensor y =
      length == 0 ? x : nn::conv(widened(all), weight, c.optional(2), {.dilation = dilation, .groups = x.size(1)});
  if (c.text("activation", "none") != "none") y = silu(y);
  return {y.to(x.dtype()), slice(all, 2, length, all.size(2))};
}

Tensor means_of_windows(const Call& c) {
  const Geometry at = pool_geometry(c);
  const nn::PoolOptions options = pool_options(c, at);
  if (options.ceil_mode && options.count_include_pad && at.dilations.elements() > 1)
    fail("with ceil_mode, count_include_pad and dilations together, runtimes disagree on what a window is divided by.");
  return nn::mean_pool(c[0], at.kernel, options);
}

/// Unlike PyTorch, it does not scale up a window that `ceil_mode` cuts short. So the windows are made whole.
Tensor norms_of_windows(const Call& c) {
  Geometry at = pool_geometry(c);
  const Shape shape = nn::max_pool(placeholder(c[0].shape()), at.kernel, pool_options(c, at)).shape();
  for (int axis = 0; axis < at.kernel.rank(); ++axis)
    at.pads[axis].after =
        (shape[2 + axis] - 1) * at.strides[axis] + at.reach(axis) - at.pads[axis].before - c[0].size(2 + axis);
  return nn::lp_pool(padded_or_cut(c[0], at.pads), static_cast<double>(c.count("p", 2)), at.kernel,
                     {.stride = at.strides, .dilation = at.dilations});
}

Values largest_in_windows(const Call& c) {
  const Geometry at = pool_geometry(c);
  const auto pool = [&](const Tensor& x) { return nn::max_pool(x, at.kernel, pool_options(c, at)); };
  const Tensor x = c[0], y = pool(is_floating(x.dtype()) ? x : x.to(DType::f32)).to(x.dtype());
  if (!c.wants(1)) return {y};
  // A pool's derivative picks from the tangent whatever the pool picks, so the tangent is the positions.
  Tensor places = iota(x.shape(), DType::f64, x);
  if (c.flag("storage_order")) {
    Shape order{0, 1}, turned = sizes_of(x, 0, 2);
    for (int axis = x.rank() - 1; axis >= 2; --axis) order.push_back(axis), turned.push_back(x.size(axis));
    places = permute_dims(reshape(places, turned), Integers(order.begin(), order.end()));
  }
  const Differentiation call({without_gradient(x).to(DType::f64)});
  return {y, call.push_forward({pool(call.variables()[0])}, {places})[0].to(DType::i64)};
}

Tensor unpooled(const Call& c) {
  const Tensor x = c.ranked(0, 3, kMaxRank);
  const Geometry at = pool_geometry(c);
  Shape shape = x.shape();
  for (int axis = 0; axis < at.kernel.rank(); ++axis)
    shape[2 + axis] =
        (shape[2 + axis] - 1) * at.strides[axis] + at.reach(axis) - at.pads[axis].before - at.pads[axis].after;
  if (c.has(2)) shape = c.known_integers(2);
  const Tensor flat = put(reshape(zeros(shape, x.dtype()), {-1}), reshape(c[1], {-1}), reshape(x, {-1}));
  return reshape(flat, shape);
}

Tensor folded_columns(const Call& c) {
  const Geometry at(c, c.known_integers(2));
  return nn::fold(c.ranked(0, 3), c.known_integers(1), at.kernel, {at.dilations, at.pads, at.strides});
}

Tensor deformed_convolution(const Call& c) {
  const Tensor x = c.ranked(0, 3, kMaxRank - 3), weight = c.ranked(1, x.rank()), offsets = c.ranked(2, x.rank());
  const Geometry at(c, sizes_of(weight, 2));
  const int rank = at.kernel.rank();
  const std::int64_t groups = c.count("group", 1), sets = c.count("offset_group", 1), batch = x.size(0) * sets;
  const Shape positions = sizes_of(offsets, 2);
  const std::int64_t taps = at.kernel.elements(), points = positions.elements();
  const Tensor shifts = reshape(offsets, {batch, taps, rank, points});
  Leaves coordinates;
  for (int axis = 0; axis < rank; ++axis) {
    const auto on_axis = [&](const Shape& shape) {
      return reshape(broadcast_to(along(iota({shape[axis]}, DType::i64, x), axis, rank), shape), {-1, 1});
    };
    const Tensor usual = on_axis(at.kernel) * at.dilations[axis] + transpose(on_axis(positions)) * at.strides[axis];
    const Tensor shift = squeeze(slice(shifts, 2, axis, axis + 1), 2);
    coordinates.push_back(reshape(usual - at.pads[axis].before + shift, {batch, taps * points}));
  }
  Tensor columns = sampled(reshape(x, followed_by({batch, x.size(1) / sets}, sizes_of(x, 2))), coordinates, {});
  if (c.has(4)) columns *= reshape(c[4], {batch, 1, taps * points});
  const Tensor products =
      matmul(reshape(weight, {groups, weight.size(0) / groups, -1}), reshape(columns, {x.size(0), groups, -1, points}));
  const Tensor y = reshape(products, followed_by({x.size(0), weight.size(0)}, positions));
  return c.has(3) ? y + along(c[3], 1, y.rank()) : y;
}

Axes image_axes(const Call& c) { return axes_between(2, c.ranked(0, 2, kMaxRank).rank()); }

}  // namespace

Tensor convolved(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  if (x.rank() < 3 || x.rank() != weight.rank())
    fail("the input has shape {} and the weight {}, which do not fit.", x.shape(), weight.shape());
  const Geometry at = Geometry(call, sizes_of(weight, 2)).placed_on(x);
  return nn::conv(x, weight, bias, {at.strides, at.pads, at.dilations, call.count("group", 1)});
}

Operators window_operators() {
  using C = const Call&;
#define WEFT_WINDOW "auto_pad=NOTSET|VALID|SAME_UPPER|SAME_LOWER dilations kernel_shape pads strides "
  return {
      {"AveragePool", means_of_windows, WEFT_WINDOW "ceil_mode count_include_pad"},
      {"CausalConvWithState", causal_convolution, "activation=none|silu|swish dilation"},
      {"Col2Im", folded_columns, "dilations pads strides"},
      {"Conv", +[](C c) { return convolved(c, c[0], c[1], c.optional(2)); }, WEFT_WINDOW "group"},
      {"ConvTranspose", transposed_convolution, WEFT_WINDOW "group output_padding output_shape"},
      {"DeformConv", deformed_convolution, "dilations group kernel_shape offset_group pads strides"},
      {"GlobalAveragePool", +[](C c) { return mean(c[0], image_axes(c), kKeepAxes); }},
      {"GlobalLpPool",
       +[](C c) { return linalg::norm(c[0], image_axes(c), {static_cast<double>(c.count("p", 2)), true}); }, "p"},
      {"GlobalMaxPool", +[](C c) { return max(c[0], image_axes(c), kKeepAxes); }},
      {"LpPool", norms_of_windows, WEFT_WINDOW "ceil_mode p"},
      {"MaxPool", largest_in_windows, WEFT_WINDOW "ceil_mode storage_order"},
      {"MaxUnpool", unpooled, "kernel_shape pads strides"},
  };
#undef WEFT_WINDOW
}

}  // namespace weft::detail::onnx
