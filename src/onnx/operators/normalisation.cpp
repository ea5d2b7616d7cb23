// The norms, and the losses.

#include "weft/nn/normalisation.hpp"

#include "onnx/operators/helpers.hpp"
#include "weft/ops/norm.hpp"

namespace weft::detail::onnx {

namespace {

double epsilon(const Call& c) { return c.real("epsilon", 1e-5F); }

Values batch_normalised(const Call& c) {
  const Tensor x = c.ranked(0, 2, kMaxRank);
  if (c.opset() < 14 && c.wants(1)) fail("before opset 14, its training mode is not supported.");
  if (!c.flag("training_mode")) {
    const Tensor y = nn::batch_norm(x, {c[3], c[4]}, c[1], c[2], {.training = false, .eps = epsilon(c)}).first;
    return {is_half(x.dtype()) ? y.to(x.dtype()) : y};
  }
  // Unlike Weft's layer, it tracks the biased variance.
  const Axes axes = axes_in(all_axes(x.rank()) & ~axis_bit(1));
  const double keep = c.real("momentum", 0.9F);
  return {nn::batch_norm(x, {}, c[1], c[2], {.eps = epsilon(c)}).first, c[3] * keep + mean(x, axes) * (1 - keep),
          c[4] * keep + var(x, axes) * (1 - keep)};
}

Axes last_sizes_from(const Tensor& x, int axis) { return Integers(x.shape().begin() + axis, x.shape().end()); }

Values layer_normalised(const Call& c) {
  const Tensor x = c[0];
  const int axis = c.axis(-1, x.rank());
  const Tensor scaled = nn::layer_norm(x, last_sizes_from(x, axis), {}, {}, epsilon(c)) * c[1];
  Values results{c.has(2) ? scaled + c[2] : scaled};
  if (!c.wants(1) && !c.wants(2)) return results;
  const Axes axes = axes_between(axis, x.rank());
  const DType stash = c.dtype("stash_type", DType::f32);
  results.emplace_back(mean(widened(x), axes, kKeepAxes).to(stash));
  results.emplace_back(rsqrt(var(widened(x), axes, {.keepdims = true}) + epsilon(c)).to(stash));
  return results;
}

Tensor group_normalised(const Call& c) {
  const Tensor x = c.ranked(0, 2, kMaxRank);
  const std::int64_t groups = c.count("num_groups");
  // Before opset 21 there is a scale for each group.
  const auto by_channel = [&](const Tensor& given) {
    return c.opset() >= 21 ? given : reshape(broadcast_to(expand_dims(given, 1), {groups, x.size(1) / groups}), {-1});
  };
  return nn::group_norm(x, groups, by_channel(c[1]), by_channel(c[2]), epsilon(c));
}

Tensor standardised_over(const Call& c) {
  const Tensor x = widened(c[0]);
  const Integers given = c.has("axes") ? c.integers("axes") : Integers{0, 2, 3};
  const Axes axes = given.empty() ? axes_between(0, x.rank()) : Axes(given);
  return ((x - mean(x, axes, kKeepAxes)) / (weft::std(x, axes, {.keepdims = true}) + c.real("epsilon", 1e-9F)))
      .to(c[0].dtype());
}

Tensor unit_length(const Call& c) {
  const Tensor length = linalg::norm(c[0], c.integer("axis", -1), {static_cast<double>(c.count("p", 2)), true});
  return c[0] / where(length == 0, 1, length);
}

Tensor response_normalised(const Call& c) {
  const Tensor x = widened(c.ranked(0, 2, kMaxRank));
  const std::int64_t size = c.count("size"), channels = x.size(1);
  const std::int64_t before = std::min((size - 1) / 2, channels), after = std::min(size / 2, channels);
  std::vector<PadWidth> widths(x.rank() - 1);
  widths[0] = {before, after};
  const Tensor squares = pad(square(x), widths);
  Leaves terms;
  for (std::int64_t tap = 0; tap <= before + after; ++tap) terms.push_back(slice(squares, 1, tap, tap + channels));
  const Tensor levels = add_all(terms) * (c.real("alpha", 1e-4F) / static_cast<double>(size)) + c.real("bias", 1);
  return (x / pow(levels, c.real("beta", 0.75))).to(c[0].dtype());
}

Tensor likelihood_loss(const Call& c, const Tensor& logs) {
  const Tensor given = c.ranked(1, logs.rank() - 1).to(DType::i64);
  const Tensor counts = c.has("ignore_index") ? given != c.integer("ignore_index") : full(given.shape(), true);
  const Tensor labels = where(counts, given, 0);
  const Tensor weights = where(counts, c.has(2) ? take(c[2], labels) : ones({}, logs.dtype()), 0);
  Tensor losses = where(counts, -squeeze(take_along_axis(logs, expand_dims(labels, 1), 1), 1) * weights, 0);
  const std::string how = c.text("reduction", "mean");
  return how == "none" ? losses : how == "sum" ? sum(losses) : sum(losses) / sum(weights);
}

}  // namespace

Operators normalisation_operators() {
  using C = const Call&;
  constexpr std::string_view kLoss = "ignore_index reduction=none|sum|mean";
  return {
      {"BatchNormalization", batch_normalised, "epsilon momentum spatial=1 training_mode", "34"},
      {"GroupNormalization", group_normalised, "epsilon num_groups stash_type"},
      {"InstanceNormalization", +[](C c) { return nn::instance_norm(c[0], {}, c[1], c[2], {.eps = epsilon(c)}).first; },
       "epsilon"},
      {"LRN", response_normalised, "alpha beta bias size"},
      {"LayerNormalization", layer_normalised, "axis epsilon stash_type"},
      {"LpNormalization", unit_length, "axis p"},
      {"MeanVarianceNormalization", standardised_over, "axes epsilon"},
      {"NegativeLogLikelihoodLoss", +[](C c) { return likelihood_loss(c, c.ranked(0, 2, kMaxRank)); }, kLoss, "2"},
      {"RMSNormalization",
       +[](C c) { return nn::rms_norm(c[0], last_sizes_from(c[0], c.axis(-1, c[0].rank())), {}, epsilon(c)) * c[1]; },
       "axis epsilon stash_type"},
      {"SoftmaxCrossEntropyLoss",
       +[](C c) {
         const Tensor logs = log_softmax(c.ranked(0, 2, kMaxRank), 1);
         return Values{likelihood_loss(c, logs), logs};
       },
       kLoss, "2"},
  };
}

}  // namespace weft::detail::onnx
