#include "weft/ops/repeat.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/indexing.hpp"

namespace weft {

namespace {

using detail::fail;

/// Makes `axis` longer by a factor of `count`, through a broadcast axis at `place`, which is before or after it.
Tensor stretch(std::string_view caller, const Tensor& x, int axis, int place, std::int64_t count) {
  if (count < 0) fail("{}: the count is {}, but must not be negative.", caller, count);
  if (count == 1) return detail::without_tie(x);
  const Shape spread = detail::splice(x.shape(), place, 0, {count});
  detail::check_shape(caller, spread);
  return reshape(broadcast_to(expand_dims(x, place), spread),
                 detail::with_size(x.shape(), axis, x.shape()[axis] * count));
}

}  // namespace

Tensor repeat(const Tensor& x, std::int64_t count) { return repeat(detail::flattened(x), count, 0); }

Tensor repeat(const Tensor& x, std::int64_t count, std::int64_t axis) {
  const int resolved = detail::resolve_axis("repeat", axis, x.shape());
  return stretch("repeat", x, resolved, resolved + 1, count);
}

Tensor repeat(const Tensor& x, const std::vector<std::int64_t>& counts, std::int64_t axis) {
  if (counts.size() == 1) return repeat(x, counts[0], axis);
  if (std::ssize(counts) != x.shape()[detail::resolve_axis("repeat", axis, x.shape())]) {
    fail("repeat: there are {} counts for axis {} of the shape {}. Give one per position.", counts.size(), axis,
         x.shape());
  }
  std::vector<std::int64_t> positions;
  for (std::int64_t position = 0; position < std::ssize(counts); ++position) {
    if (counts[position] < 0) fail("repeat: the count is {}, but must not be negative.", counts[position]);
    detail::check_shape("repeat", {counts[position]});
    positions.insert(positions.end(), counts[position], position);
  }
  return take(x, tensor(positions).to(x.device()), axis);
}

Tensor tile(const Tensor& x, const Shape& counts) {
  Tensor tiled = expand_dims(x, detail::axes_in(detail::all_axes(std::max(counts.rank() - x.rank(), 0))));
  for (int from_end = -1; from_end >= -counts.rank(); --from_end) {
    const int axis = tiled.rank() + from_end;
    tiled = stretch("tile", tiled, axis, axis, counts[from_end]);
  }
  return tiled;
}

Tensor roll(const Tensor& x, std::int64_t shift) { return reshape(roll(detail::flattened(x), shift, 0), x.shape()); }

Tensor roll(const Tensor& x, const Axes& shifts, const Axes& axes) {
  if (shifts.size() != 1 && shifts.size() != axes.size()) {
    fail("roll: there are {} shifts for {} axes. Give one for each, or one for all.", shifts.size(), axes.size());
  }
  Tensor rolled = x;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int axis = detail::resolve_axis("roll", axes.begin()[i], x.shape());
    const std::int64_t length = x.shape()[axis];
    const std::int64_t cut = length == 0 ? 0 : -(shifts.begin()[i % shifts.size()] % length);
    if (cut != 0) rolled = concat({slice(rolled, axis, cut, length), slice(rolled, axis, 0, cut)}, axis);
  }
  return rolled;
}

}  // namespace weft
