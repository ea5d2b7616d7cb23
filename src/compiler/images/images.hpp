#pragma once

// Builds instructions on images [batch, height, width, channels].

#include "compiler/loops/rewriting.hpp"
#include "compiler/passes/term.hpp"

namespace weft::detail::images {

using formula::Term;

/// A window over two axes, and the positions that it takes.
struct Window2d {
  WindowAxis down, across;
  std::int64_t height, width;

  std::int64_t taps() const { return std::int64_t{down.size} * across.size; }
};

ValueId add_slice(Program& program, ValueId id, int axis, std::int64_t start, std::int64_t count,
                  std::int64_t step = 1);
ValueId add_transpose(Program& program, ValueId id, const Shape& order);
ValueId add_concat(Program& program, std::vector<ValueId> parts, int axis);
ValueId add_product(Program& program, ValueId a, ValueId b);
/// Along a new first axis.
ValueId add_stack(Program& program, std::vector<ValueId> parts);

/// What each tap of a window sees of an image. The image's pixels are put in one row, with padding at both ends, where
/// its producer can store them directly. A tap is then a view, which beyond the left and right edges sees the wrong
/// pixels, and must be masked.
class Taps {
 public:
  Taps(Program& program, ValueId image, const Window2d& window, double padding);

  /// False if a row of the result is longer than the pixels that it starts on.
  static bool can_view(std::int64_t image_width, const Window2d& window);

  Term unmasked(int row, int column) const;
  /// `x`, with the padding where the taps of that column are outside the image.
  Term masked(Term x, int column) const;
  Term operator()(int row, int column) const { return masked(unmasked(row, column), column); }

 private:
  Program& program_;
  Shape shape_;
  Window2d window_;
  double padding_;
  ValueId pixels_;
};

}  // namespace weft::detail::images
