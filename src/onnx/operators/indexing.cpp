// The operators that read or write elements at positions which a tensor gives.

#include "onnx/operators/helpers.hpp"
#include "weft/ops/sort.hpp"
#include "weft/select/segments.hpp"
#include "weft/select/sets.hpp"

namespace weft::detail::onnx {

namespace {

Tensor checked_indices(const Tensor& indices, std::int64_t length) {
  if (!is_integer(indices.dtype())) fail("its indices must be integers, but are {}.", indices.spec());
  return require_in_range(indices.to(DType::i64), -length, length,
                          "onnx::Model: the index {0} is out of range for an axis of size {1}.");
}

Tensor gathered(const Call& c) {
  const int axis = c.axis(0, c[0].rank());
  if (!c.is_known(1) || c[1].size() != 1) return take(c[0], c[1], axis);
  const auto index = checked_indices(c.known(1), c[0].size(axis)).item<std::int64_t>();
  return reshape(slice(c[0], axis, index, index + 1), splice(c[0].shape(), axis, 1, c[1].shape()));
}

Tensor gathered_elements(const Call& c) {
  Tensor x = c[0];
  const Tensor indices = c.ranked(1, x.rank());
  const int axis = c.axis(0, x.rank());
  for (int other = 0; other < x.rank(); ++other) x = other == axis ? x : slice(x, other, 0, indices.size(other));
  return take_along_axis(x, indices, axis);
}

/// For indices whose last axis holds a position on each of the axes after the first `batch` of `x`: `x` with all those
/// axes as one, and the positions on that.
std::pair<Tensor, Tensor> as_rows(const Tensor& x, const Tensor& indices, std::int64_t batch) {
  const std::int64_t count = indices.size(-1);
  if (batch < 0 || batch >= indices.rank() || count > x.rank() - batch ||
      sizes_of(x, 0, static_cast<int>(batch)) != sizes_of(indices, 0, static_cast<int>(batch))) {
    fail("the indices have shape {}, which does not suit the data's {}.", indices.shape(), x.shape());
  }
  const auto end = static_cast<int>(batch + count);
  const Shape shape = sizes_of(indices, 0, indices.rank() - 1);
  Tensor rows =
      broadcast_to(iota(reduced_shape(shape, ~all_axes(static_cast<int>(batch))), DType::i64, indices), shape);
  for (std::int64_t axis = batch; axis < end; ++axis) {
    const Tensor own = squeeze(slice(indices, -1, axis - batch, axis - batch + 1), -1);
    rows = rows * x.size(axis) + checked_indices(own, x.size(axis));
  }
  return {reshape(x, followed_by({sizes_of(x, 0, end).elements()}, sizes_of(x, end))), rows};
}

Tensor gathered_rows(const Call& c) {
  const auto [x, rows] = as_rows(c[0], c.ranked(1, 1, kMaxRank), c.integer("batch_dims", 0));
  return take(x, rows);
}

/// `x` after each update has been combined with its row.
Tensor with_updates(const Call& c, const Tensor& x, const Tensor& positions, const Tensor& given) {
  const Tensor rows = reshape(positions, {positions.size()});
  const Tensor updates = reshape(given, with_size(x.shape(), 0, rows.size()));
  const std::string how = c.text("reduction", "none");
  if (how == "none") return put(x, rows, updates);
  if (how == "add") return scatter_add(x, rows, updates);
  if (how == "mean") {
    const Tensor counts = along(scatter_add(ones({x.size(0)}, DType::i64), rows, 1), 0, x.rank());
    const Tensor totals = scatter_add(is_integer(x.dtype()) ? x.to(DType::i64) : widened(x), rows, updates);
    return (is_integer(x.dtype()) ? floor_divide(totals, counts) : totals / counts).to(x.dtype());
  }
  if (how == "mul") return (x * segment_prod(updates, rows, x.size(0))).to(x.dtype());
  return how == "max" ? maximum(x, segment_max(updates, rows, x.size(0)))
                      : minimum(x, segment_min(updates, rows, x.size(0)));
}

Tensor scattered_rows(const Call& c) {
  const auto [x, rows] = as_rows(c[0], c.ranked(1, 1, kMaxRank), 0);
  return reshape(with_updates(c, x, rows, c[2]), c[0].shape());
}

Tensor scattered_elements(const Call& c) {
  const Tensor x = c[0], indices = c.ranked(1, x.rank());
  const int axis = c.axis(0, x.rank());
  const std::string how = c.text("reduction", "none");
  if (with_size(indices.shape(), axis, x.size(axis)) == x.shape() && (how == "none" || how == "add"))
    return (how == "none" ? put_along_axis : scatter_add_along_axis)(x, indices, c[2], axis);
  Tensor places = zeros(indices.shape(), DType::i64);
  for (int other = 0; other < x.rank(); ++other)
    places =
        places * x.size(other) + checked_indices(other == axis ? indices : positions_on(indices, other), x.size(other));
  return reshape(with_updates(c, reshape(x, {x.size()}), places, c[2]), x.shape());
}

/// Writes a few positions of a cache, which compiled code does in place.
Tensor updated_cache(const Call& c) {
  const Tensor cache = c.ranked(0, 2, kMaxRank), update = c.ranked(1, cache.rank());
  const int axis = c.axis(-2, cache.rank());
  Tensor places = positions_on(update, axis) + (c.has(2) ? along(c[2], 0, cache.rank()) : scalar(0));
  if (c.text("mode") == "circular") places = remainder(places, cache.size(axis));
  return put_along_axis(cache, broadcast_to(places, update.shape()), update, axis);
}

Tensor reversed_sequences(const Call& c) {
  const Tensor x = c.ranked(0, 2, kMaxRank);
  const int time = checked_axis(c.integer("time_axis", 0), 2);
  const Tensor lengths = along(c[1], checked_axis(c.integer("batch_axis", 1), 2), x.rank());
  const Tensor steps = positions_on(x, time);
  return take_along_axis(x, broadcast_to(where(steps < lengths, lengths - 1 - steps, steps), x.shape()), time);
}

Tensor hot_classes(const Call& c) {
  const std::int64_t depth = c.known_integer(1);
  const int axis = c.axis(-1, c[0].rank() + 1);
  const Tensor labels = expand_dims(c[0].to(DType::i64), axis);
  const Tensor classes = along(c.placed(arange(depth)), axis, labels.rank());
  return where(where(labels < 0, labels + depth, labels) == classes, c[2][1], c[2][0]);
}

Tensor compressed(const Call& c) {
  const Tensor kept = c.placed(nonzero(reshape(c.known(1), {c[1].size()}))[0]);
  return c.has("axis") ? take(c[0], kept, c.integer("axis")) : take(reshape(c[0], {c[0].size()}), kept);
}

/// For each slice on the first axis, a number that orders the slices as words are ordered.
Tensor slice_ranks(const Tensor& x) {
  const Tensor rows = reshape(x, {x.size(0), sizes_of(x, 1).elements()});
  Tensor ranks = zeros({x.size(0)}, DType::i64);
  for (std::int64_t column = 0; column < rows.size(1); ++column)
    ranks = unique_inverse(ranks * x.size(0) + unique_inverse(squeeze(slice(rows, 1, column, column + 1), 1)).second)
                .second;
  return ranks;
}

Values distinct(const Call& c) {
  const auto flat = [&](const Tensor& x) { return c.has("axis") ? x : reshape(x, {x.size()}); };
  const int axis = c.axis(0, flat(c[0]).rank());
  UniqueAll found = unique_all(slice_ranks(moveaxis(flat(c.known(0)), axis, 0)));
  if (!c.flag("sorted", true)) {
    const Tensor order = argsort(found.indices);
    found = {{}, take(found.indices, order), take(argsort(order), found.inverse_indices), take(found.counts, order)};
  }
  return {take(flat(c[0]), found.indices, axis), found.indices, found.inverse_indices, found.counts};
}

Tensor nonzero_positions(const Call& c) {
  const Tensor x = c.known(0);
  return x.rank() > 0 ? stack(nonzero(x)) : zeros({0, count_nonzero(x).item<std::int64_t>()}, DType::i64);
}

}  // namespace

Operators indexing_operators() {
  return {
      {"Compress", compressed, "axis"},
      {"Gather", gathered, "axis"},
      {"GatherElements", gathered_elements, "axis"},
      {"GatherND", gathered_rows, "batch_dims"},
      {"NonZero", nonzero_positions},
      {"OneHot", hot_classes, "axis", "012"},
      {"ReverseSequence", reversed_sequences, "batch_axis time_axis"},
      {"Scatter", scattered_elements, "axis"},
      {"ScatterElements", scattered_elements, "axis reduction=none|add|mul|max|min|mean"},
      {"ScatterND", scattered_rows, "reduction=none|add|mul|max|min|mean"},
      {"TensorScatter", updated_cache, "axis mode=linear|circular"},
      {"Unique", distinct, "axis sorted"},
  };
}

}  // namespace weft::detail::onnx
