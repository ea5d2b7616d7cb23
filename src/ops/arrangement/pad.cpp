#include "weft/ops/pad.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "tensor/promotion.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/repeat.hpp"

namespace weft {

namespace {

using detail::fail;
using detail::with_size;

/// The first `width` positions beyond the end of `axis`.
Tensor continuation(const Tensor& x, int axis, std::int64_t width, PadOptions options) {
  const std::int64_t length = x.shape()[axis];
  const Shape shape = with_size(x.shape(), axis, width);
  if (options.mode == PadMode::constant || width == 0)
    return detail::has_default_precision(x) ? detail::filled_by_default(shape, options.value, x.dtype())
                                            : full(shape, options.value, x.dtype());
  if (length == 0) fail("pad: axis {} of the shape {} is empty, so only a constant can pad it.", axis, x.shape());
  if (options.mode == PadMode::edge || length == 1) return broadcast_to(slice(x, axis, -1, length), shape);

  Tensor period = x;
  if (options.mode == PadMode::reflect) {
    period = slice(flip(x, axis), axis, 1, length);
    if (width >= length) period = concat({period, slice(x, axis, 1, length)}, axis);
  } else if (options.mode == PadMode::symmetric) {
    period = width > length ? concat({flip(x, axis), x}, axis) : flip(x, axis);
  }
  const Shape counts = with_size(std::vector(x.rank(), 1), axis, detail::ceil_div(width, period.shape()[axis]));
  return slice(tile(period, counts), axis, 0, width);
}

}  // namespace

Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, PadOptions options) {
  if (std::ssize(widths) > x.rank()) {
    fail("pad: there are widths for {} axes, but the shape {} has fewer.", widths.size(), x.shape());
  }
  Tensor padded = x;
  for (int i = 0; i < std::ssize(widths); ++i) {
    const int axis = x.rank() - static_cast<int>(widths.size()) + i;
    const auto [before, after] = widths[i];
    if (before < 0 || after < 0)
      fail("pad: the widths {} and {} must not be negative. Crop with slice.", before, after);
    if (before == 0 && after == 0) continue;
    detail::check_shape("pad", with_size(padded.shape(), axis, std::max(before, after)));
    const Tensor start = flip(continuation(flip(padded, axis), axis, before, options), axis);
    padded = concat({start, padded, continuation(padded, axis, after, options)}, axis);
  }
  return padded;
}

}  // namespace weft
