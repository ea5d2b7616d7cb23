#include "weft/nn/init.hpp"

#include <cmath>

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/linalg/factor.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/matrix.hpp"
#include "weft/ops/random.hpp"
#include "weft/ops/sort.hpp"

namespace weft::nn {

using detail::fail;

Tensor Initialiser::operator()(const Tensor& key, const Shape& shape, DType dtype) const {
  if (empty()) fail("Initialiser: this one is empty.");
  detail::check_shape("Initialiser", shape);
  const Tensor value = function_(key, shape, dtype);
  if (value.shape() != shape) fail("the initialiser gave the shape {}, but was asked for {}.", value.shape(), shape);
  return value.to(dtype);
}

namespace init {

namespace {

/// `draw(key, real dtype)`, or two of those as the parts of a complex number.
Tensor in_parts(const Tensor& key, DType dtype, const auto& draw) {
  if (!is_complex(dtype)) return draw(key, dtype);
  const auto [real_key, imaginary_key] = random::split<2>(key);
  return make_complex(draw(real_key, real_dtype(dtype)), draw(imaginary_key, real_dtype(dtype)));
}

/// Draws around 0, with the standard deviation gain / sqrt(fan).
Initialiser scaled_by_fan(bool is_uniform, double gain, double share_in, double share_out) {
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    const Fans both = fans(shape);
    const double fan = share_in * static_cast<double>(both.in) + share_out * static_cast<double>(both.out);
    const double deviation = fan > 0 ? gain / std::sqrt(fan) : 0;
    const double bound = deviation * std::sqrt(is_complex(dtype) ? 1.5 : 3);
    return (is_uniform ? uniform(-bound, bound) : normal(0, deviation))(key, shape, dtype);
  };
}

Initialiser kaiming(bool is_uniform, KaimingOptions options) {
  const double share_in = options.mode == FanMode::fan_in ? 1 : 0;
  return scaled_by_fan(is_uniform, options.gain, share_in, 1 - share_in);
}

}  // namespace

double calculate_gain(std::string_view nonlinearity, double slope) {
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + slope * slope));
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "selu") return 0.75;
  for (const std::string_view name : {"identity", "sigmoid", "linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d",
                                      "conv_transpose2d", "conv_transpose3d"}) {
    if (nonlinearity == name) return 1;
  }
  fail("calculate_gain: \"{}\" has no known gain. Those of identity, sigmoid, tanh, relu, leaky_relu and selu are.",
       nonlinearity);
}

double calculate_gain(const Activation& activation) { return calculate_gain(activation.name()); }

Fans fans(const Shape& shape) {
  if (shape.rank() < 2) return {1, shape.elements()};
  const std::int64_t volume = detail::extent(shape, ~detail::all_axes(2));
  return {shape[1] * volume, shape[0] * volume};
}

Tensor zeros(const Tensor& /*key*/, const Shape& shape, DType dtype) { return weft::zeros(shape, dtype); }
Tensor ones(const Tensor& /*key*/, const Shape& shape, DType dtype) { return weft::ones(shape, dtype); }

Initialiser constant(double value) {
  return [value](const Tensor& /*key*/, const Shape& shape, DType dtype) { return full(shape, value, dtype); };
}

Initialiser uniform(double low, double high) {
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    return in_parts(key, dtype, [&](const Tensor& own, DType real) {
      return random::uniform(own, shape, real) * (high - low) + low;
    });
  };
}

Initialiser normal(double mean, double deviation) {
  return [=](const Tensor& key, const Shape& shape, DType dtype) {
    const double scale = is_complex(dtype) ? deviation / std::numbers::sqrt2 : deviation;
    return in_parts(key, dtype,
                    [&](const Tensor& own, DType real) { return random::normal(own, shape, real) * scale; }) +
           mean;
  };
}

Initialiser truncated_normal(TruncatedNormalOptions options) {
  if (!(options.std > 0 && options.low < options.high)) {
    fail("truncated_normal: std is {} and the bounds are {} and {}, but it must be positive and they in order.",
         options.std, options.low, options.high);
  }
  return [options](const Tensor& key, const Shape& shape, DType dtype) {
    const auto [mean, deviation, low, high] = options;
    const Tensor standard =
        random::truncated_normal(key, (low - mean) / deviation, (high - mean) / deviation, shape, dtype);
    return clip(standard * deviation + mean, low, high);
  };
}

Initialiser glorot_uniform(GainOptions options) { return scaled_by_fan(true, options.gain, 0.5, 0.5); }
Initialiser glorot_normal(GainOptions options) { return scaled_by_fan(false, options.gain, 0.5, 0.5); }
Initialiser kaiming_uniform(KaimingOptions options) { return kaiming(true, options); }
Initialiser kaiming_normal(KaimingOptions options) { return kaiming(false, options); }

Initialiser orthogonal(GainOptions options) {
  return [options](const Tensor& key, const Shape& shape, DType dtype) {
    if (shape.rank() < 2) fail("orthogonal: the shape {} must have at least two axes.", shape);
    const std::int64_t rows = shape[0];
    const std::int64_t columns = fans(shape).in;
    const DType wide = result_type(dtype, DType::f32);
    const auto [q, r] = linalg::qr(normal(key, {std::max(rows, columns), std::min(rows, columns)}, wide));
    // Without these signs, Q would not be uniform over the orthogonal matrices.
    const Tensor tall = q * sign(linalg::diagonal(r)) * options.gain;
    return reshape(rows < columns ? transpose(tall) : tall, shape);
  };
}

Initialiser sparse(SparseOptions options) {
  if (!(options.sparsity >= 0 && options.sparsity <= 1)) {
    fail("sparse: the sparsity is {}, but must be in [0, 1].", options.sparsity);
  }
  return [options](const Tensor& key, const Shape& shape, DType dtype) {
    if (shape.rank() != 2) fail("sparse: the shape {} must be a matrix's.", shape);
    const auto [value_key, order_key] = random::split<2>(key);
    const Tensor ranks = argsort(random::bits(order_key, shape), 0);
    const auto count = static_cast<std::int64_t>(std::ceil(options.sparsity * static_cast<double>(shape[0])));
    return where(ranks < count, 0, normal(0, options.std)(value_key, shape, dtype));
  };
}

Initialiser identity(IdentityOptions options) {
  return [options](const Tensor& key, const Shape& shape, DType dtype) {
    if (shape.rank() < 2 || shape.elements() == 0) return weft::zeros(shape, dtype);
    const auto positions = [&](int axis) {
      return detail::iota(detail::reduced_shape(shape, ~detail::axis_bit(axis)), DType::i64, key);
    };
    Tensor is_one = (positions(0) - options.shift) % shape[0] == positions(1);
    for (int axis = 2; axis < shape.rank(); ++axis) is_one = is_one && positions(axis) == (shape[axis] - 1) / 2;
    return is_one.to(dtype) * options.gain;
  };
}

Tensor uniform(const Tensor& key, const Shape& shape, DType dtype) { return uniform(0, 1)(key, shape, dtype); }
Tensor normal(const Tensor& key, const Shape& shape, DType dtype) { return normal(0, 1)(key, shape, dtype); }

#define WEFT_WITH_DEFAULTS(name) \
  Tensor name(const Tensor& key, const Shape& shape, DType dtype) { return name({})(key, shape, dtype); }
WEFT_WITH_DEFAULTS(truncated_normal)
WEFT_WITH_DEFAULTS(glorot_uniform)
WEFT_WITH_DEFAULTS(glorot_normal)
WEFT_WITH_DEFAULTS(kaiming_uniform)
WEFT_WITH_DEFAULTS(kaiming_normal)
WEFT_WITH_DEFAULTS(orthogonal)
WEFT_WITH_DEFAULTS(identity)
#undef WEFT_WITH_DEFAULTS

}  // namespace init
}  // namespace weft::nn
