#include "weft/nn/embedding.hpp"

#include <cmath>

#include "backend/backend.hpp"
#include "nn/layers/sliding.hpp"
#include "nn/model/blueprint.hpp"
#include "ops/axes.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/split.hpp"
#include "weft/tree/tools.hpp"

namespace weft::nn {

using detail::Blueprint;
using detail::fail;
using detail::LayerCall;

namespace {

Tensor checked_indices(const Tensor& indices, std::int64_t count) {
  if (!is_integer(indices.dtype())) fail("embedding: the indices must be integers, but are {}.", indices.spec());
  return detail::require_in_range(indices.to(DType::i64), 0, count,
                                  "embedding: the index {0} is out of range for {1} rows.");
}

std::int64_t padding_row(std::int64_t index, std::int64_t count) {
  if (index < -count || index >= count) fail("embedding: padding_idx is {}, but there are {} rows.", index, count);
  return index < 0 ? index + count : index;
}

/// The row-major position that one tensor of indices per axis stands for.
Tensor flat_indices(const Tree& x, const Shape& counts) {
  if (counts.rank() == 1) return detail::one_tensor(x);
  if (x.children().size() != counts.size())
    fail("it takes {} tensors of indices, but got {}.", counts.rank(), detail::count_of(x));
  Tensor flat = zeros({}, DType::i64);
  for (int axis = 0; axis < counts.rank(); ++axis) {
    flat = flat * counts[axis] + checked_indices(detail::one_tensor(x.children()[axis].second), counts[axis]);
  }
  return flat;
}

Blueprint table(const Shape& counts, std::int64_t features, const EmbeddingOptions& options) {
  if (counts.empty()) fail("Embedding: it needs at least one count.");
  detail::check_shape("Embedding", detail::joined(counts, {features}));
  const Shape matrix{counts.elements(), features};
  Initialiser draw = detail::or_else(options.init_weight, init::normal);
  if (options.padding_idx) {
    draw = [=, row = padding_row(*options.padding_idx, matrix[0])](const Tensor& key, const Shape& shape, DType dtype) {
      return where(detail::iota(detail::joined(counts, {1}), DType::i64, key) == row, 0, draw(key, shape, dtype));
    };
  }
  const auto body = [=](LayerCall& call, const Tree& x) {
    return embedding(flat_indices(x, counts), reshape(call.parameter("weight"), matrix), options.padding_idx);
  };
  return {.description = fmt::format("Embedding {} -> {}", detail::sizes_text(counts), features),
          .parameters = {{"weight", detail::joined(counts, {features}), draw}},
          .body = body};
}

void require_even(std::string_view caller, std::int64_t features) {
  if (features < 2 || features % 2 != 0)
    fail("{}: there are {} features, but they must be even and positive.", caller, features);
}

/// positions[...] first ratio^i for i below `count`, on a new last axis. It is float32, unless `dtype` is float64.
Tensor angles(const Tensor& positions, std::int64_t count, double first, double ratio, DType dtype) {
  const DType wide = dtype == DType::f64 ? dtype : DType::f32;
  const Tensor frequencies =
      exp(detail::iota({count}, detail::widest_float(positions.device()), positions) * std::log(ratio)) * first;
  return expand_dims(positions.to(wide), -1) * frequencies.to(wide);
}

Blueprint sinusoids(std::int64_t features, const SinusoidalOptions& options) {
  sinusoidal_embedding(placeholder({}), features, options);
  const auto body = [=](LayerCall& call, const Tensor& x) {
    if (is_inexact(x.dtype())) return sinusoidal_embedding(x, features, options);
    const Tensor unit = call.statistic("_unit");
    return sinusoidal_embedding(x.to(detail::widened(unit).dtype()), features, options).to(unit.dtype());
  };
  return {.description = fmt::format("SinusoidalPositionalEmbedding {}", features),
          .statistics = {{"_unit", {}, init::ones}},
          .body = detail::on_tensor(body)};
}

Blueprint rotation(std::int64_t features, RotaryOptions options) {
  require_even("RotaryPositionalEmbedding", features);
  const auto body = [=](LayerCall&, const Tree& x) {
    const std::vector<Tree> inputs = detail::inputs_of(x, {"x", "positions"});
    const Tensor values = detail::one_tensor(inputs[0]);
    detail::require_last_axes(values, {features});
    return rotary_embedding(values, detail::tensor_if_given(inputs[1], "positions"), options);
  };
  return {.description = fmt::format("RotaryPositionalEmbedding {}", features), .body = body};
}

}  // namespace

Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<std::int64_t> padding_idx) {
  if (weight.rank() != 2) fail("embedding: the weight has shape {}, but must be [count, features].", weight.shape());
  const Tensor checked = checked_indices(indices, weight.size(0));
  Tensor rows = take(weight, checked, 0);
  if (!padding_idx) return rows;
  return where(expand_dims(checked, -1) == padding_row(*padding_idx, weight.size(0)), stop_gradient(rows), rows);
}

Tensor sinusoidal_embedding(const Tensor& positions, std::int64_t features, const SinusoidalOptions& options) {
  require_even("sinusoidal_embedding", features);
  if (!(options.min_freq > 0 && options.max_freq > 0)) {
    fail("sinusoidal_embedding: the frequencies are {} and {}, but must be positive.", options.min_freq,
         options.max_freq);
  }
  const std::int64_t count = features / 2;
  const double ratio =
      std::pow(options.min_freq / options.max_freq, 1 / static_cast<double>(std::max<std::int64_t>(count - 1, 1)));
  const double first = options.max_freq * (options.full_turns ? 2 * std::numbers::pi : 1);
  return detail::rounded_once(positions, [&](const Tensor& x) {
    const Tensor phases = angles(x, count, first, ratio, x.dtype());
    return concat({sin(phases), cos(phases)}, -1) * options.scale.value_or(1 / std::sqrt(static_cast<double>(count)));
  });
}

Tensor apply_rotary_embedding(const Tensor& x, const Tensor& cosines, const Tensor& sines) {
  require_even("apply_rotary_embedding", x.size(-1));
  return detail::rounded_once(x, [&](const Tensor& y) {
    const auto [first, second] = multigate<2>(y);
    if (broadcast_shapes({first.shape(), cosines.shape(), sines.shape()}) != first.shape()) {
      fail("apply_rotary_embedding: for an input of shape {}, the tables must broadcast to {}, but are {} and {}.",
           x.shape(), first.shape(), cosines.shape(), sines.shape());
    }
    return concat({first * cosines - second * sines, second * cosines + first * sines}, -1);
  });
}

std::pair<Tensor, Tensor> rotary_tables(const Tensor& positions, std::int64_t features, double base) {
  if (!(base > 0)) fail("rotary_embedding: the base is {}, but must be positive.", base);
  require_even("rotary_embedding", features);
  const std::int64_t pairs = features / 2;
  const Tensor turn = angles(positions, pairs, 1, std::pow(base, -1 / static_cast<double>(pairs)), positions.dtype());
  return {cos(turn), sin(turn)};
}

Tensor rotary_embedding(const Tensor& x, const Tensor& positions, RotaryOptions options) {
  const int axis = detail::resolve_axis("rotary_embedding", options.axis, x.shape());
  if (axis == x.rank() - 1) fail("rotary_embedding: the last axis has the features, and cannot be the sequence's.");

  Shape placed = detail::reduced_shape(detail::leading_sizes(x.shape(), 1), ~detail::axis_bit(axis));
  Tensor places = positions.defined() ? positions : detail::iota({x.size(axis)}, DType::i64, x);
  if (places.rank() == 2 && x.rank() > 2) {
    const int batch = axis == 0 ? 1 : 0;
    placed[batch] = x.size(batch);
    if (places.shape() == Shape{x.size(batch), x.size(axis)})
      places = reshape(axis == 0 ? transpose(places) : places, placed);
  } else if (places.shape() == Shape{x.size(axis)}) {
    places = reshape(places, placed);
  }
  if (places.shape() != placed) {
    fail("rotary_embedding: for an input of shape {}, the positions must be [{}] or [batch, {}], but are {}.",
         x.shape(), x.size(axis), x.size(axis), positions.shape());
  }
  return detail::rounded_once(x, [&](const Tensor& y) {
    const auto [cosines, sines] =
        rotary_tables(places.to(y.dtype() == DType::f64 ? DType::f64 : DType::f32), y.size(-1), options.base);
    return apply_rotary_embedding(y, cosines, sines);
  });
}

Embedding::Embedding(const Axes& count, std::int64_t features, const EmbeddingOptions& options)
    : Layer(table(detail::shape_of(count), features, options)) {}
SinusoidalPositionalEmbedding::SinusoidalPositionalEmbedding(std::int64_t features, const SinusoidalOptions& options)
    : Layer(sinusoids(features, options)) {}
RotaryPositionalEmbedding::RotaryPositionalEmbedding(std::int64_t features, RotaryOptions options)
    : Layer(rotation(features, options)) {}

}  // namespace weft::nn
