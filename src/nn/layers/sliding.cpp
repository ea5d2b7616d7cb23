#include "nn/layers/sliding.hpp"

#include <fmt/format.h>

#include <limits>

#include "core/fail.hpp"
#include "core/shapes.hpp"

namespace weft {

namespace nn {

Shape PerAxis::over(int rank, std::string_view name) const {
  if (is_for_all_) return std::vector<std::int64_t>(rank, values_[0]);
  if (values_.rank() != rank) {
    detail::fail("{} is {}, but must be one number, or one for each of {} axes.", name, values_, rank);
  }
  return values_;
}

Padding::Padding(const std::vector<PadWidth>& sides) {
  Shape before;
  Shape after;
  for (const PadWidth& width : sides) {
    before.push_back(width.before);
    after.push_back(width.after);
  }
  before_ = before;
  after_ = after;
}

Padding::Padding(const char* name) : is_same_(name == std::string_view("same")) {
  if (!is_same_ && name != std::string_view("valid")) {
    detail::fail("The padding \"{}\" is unknown. Give \"same\", \"valid\" or widths.", name);
  }
}

}  // namespace nn

namespace detail {

namespace {

constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();

Shape checked(std::string_view caller, std::string_view what, const nn::PerAxis& given, int rank, std::int64_t least) {
  const Shape values = given.over(rank, fmt::format("{}: {}", caller, what));
  for (const std::int64_t value : values) {
    if (value < least || value > kLargest) {
      fail("{}: {} is {}, but must be from {} to {} on each axis.", caller, what, values, least, kLargest);
    }
  }
  return values;
}

}  // namespace

Sliding::Sliding(std::string_view caller, const Shape& window, const nn::PerAxis& strides, const nn::Padding& padding,
                 const nn::PerAxis& dilations)
    : name(caller), is_same(padding.is_same()) {
  const int axes = window.rank();
  if (axes < 1 || axes > kMaxWindowRank) fail("{}: a window slides over one to three axes, not {}.", caller, axes);
  size = checked(caller, "the window's size", window, axes, 1);
  stride = checked(caller, "the stride", strides, axes, 1);
  dilation = checked(caller, "the dilation", dilations, axes, 1);
  before = checked(caller, "the padding", padding.before(), axes, 0);
  after = checked(caller, "the padding", padding.after(), axes, 0);
  for (int axis = 0; axis < axes; ++axis) {
    if (reach(axis) > kLargest)
      fail("{}: the window spans {} elements, but at most {} fit.", caller, reach(axis), kLargest);
  }
}

Shape Sliding::place(const Shape& lengths, bool ceil_mode) {
  Shape positions;
  for (int axis = 0; axis < rank(); ++axis) {
    const std::int64_t step = stride[axis];
    if (is_same) {
      const std::int64_t total =
          std::max<std::int64_t>(round_up(lengths[axis], step) - step + reach(axis) - lengths[axis], 0);
      before[axis] = total / 2;
      after[axis] = total - total / 2;
    }
    const std::int64_t room = before[axis] + lengths[axis] + after[axis] - reach(axis) + (ceil_mode ? step - 1 : 0);
    if (room < 0 || lengths[axis] == 0) {
      fail("{}: the input's lengths {} are too short for a window of size {}, dilation {} and padding {} and {}.", name,
           lengths, size, dilation, before, after);
    }
    // Rounding up never adds a window that starts beyond the image.
    const bool starts_outside = ceil_mode && room / step * step >= before[axis] + lengths[axis];
    positions.push_back(room / step + (starts_outside ? 0 : 1));
  }
  return positions;
}

std::vector<PadWidth> Sliding::widths() const {
  std::vector<PadWidth> all;
  for (int axis = 0; axis < rank(); ++axis) all.push_back({before[axis], after[axis]});
  return all;
}

WindowAxes Sliding::window() const {
  WindowAxes axes;
  for (int axis = 0; axis < rank(); ++axis) {
    const auto of = [axis](const Shape& values) { return static_cast<std::int32_t>(values[axis]); };
    axes[kMaxWindowRank - rank() + axis] = {of(size), of(stride), of(dilation), of(before)};
  }
  return axes;
}

Shape last_sizes(const Shape& shape, int count) { return splice(shape, 0, shape.rank() - count, {}); }
Shape leading_sizes(const Shape& shape, int count) { return splice(shape, shape.rank() - count, count, {}); }
Shape joined(const Shape& first, const Shape& second) { return splice(second, 0, 0, first); }

std::string sizes_text(const nn::PerAxis& sizes) { return fmt::format("{}", fmt::join(sizes.values(), "x")); }

}  // namespace detail
}  // namespace weft
