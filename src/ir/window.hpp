#pragma once
// Convolution and pooling slide a window over one to three axes.
//
// Their operands are an image x [batch, groups, inputs, lengths...], a filter w [groups, outputs, inputs, sizes...] and
// a response y [batch, groups, outputs, positions...]. On each axis, tap k of the window at position p lies on element
// p stride + k dilation - before of the image. Whatever lies outside the image is padding.
//
// The sum of y w x over all of those is linear in each of the three, and `conv`, `conv_input` and `conv_weight` are its
// gradients in y, x and w. So each is a transpose of the other two. Pooling has one group, input and output.

#include <array>
#include <cstdint>

namespace weft::detail {

inline constexpr int kMaxWindowRank = 3;
/// The axes of an image, a filter or a response that come before those that a window slides over.
inline constexpr int kLeadingAxes = 3;

struct WindowAxis {
  std::int32_t size = 1;
  std::int32_t stride = 1;
  std::int32_t dilation = 1;
  std::int32_t before = 0;

  /// The elements from the first tap to the last.
  constexpr std::int64_t reach() const { return std::int64_t{size - 1} * dilation + 1; }
  bool operator==(const WindowAxis&) const = default;
};

/// A window with fewer axes has them last.
using WindowAxes = std::array<WindowAxis, kMaxWindowRank>;

}  // namespace weft::detail
