#pragma once
// From a user's options to the window of a primitive.

#include "ir/window.hpp"
#include "weft/nn/window.hpp"

namespace weft::detail {

/// A window over the last axes of an image. Each list has a number per axis.
struct Sliding {
  /// Checks each option. "same" gives no padding until `place`.
  Sliding(std::string_view caller, const Shape& window, const nn::PerAxis& strides, const nn::Padding& padding,
          const nn::PerAxis& dilations);

  /// Settles the padding for an image with these lengths, and gives the number of positions on each axis.
  Shape place(const Shape& lengths, bool ceil_mode = false);

  int rank() const { return size.rank(); }
  std::int64_t reach(int axis) const { return (size[axis] - 1) * dilation[axis] + 1; }
  std::vector<PadWidth> widths() const;
  WindowAxes window() const;

  std::string_view name;
  Shape size;
  Shape stride;
  Shape dilation;
  Shape before;
  Shape after;
  bool is_same;
};

/// The last `count` sizes of `shape`, and those before them.
Shape last_sizes(const Shape& shape, int count);
Shape leading_sizes(const Shape& shape, int count);
Shape joined(const Shape& first, const Shape& second);

/// Such as "3x3", for descriptions.
std::string sizes_text(const nn::PerAxis& sizes);

}  // namespace weft::detail
