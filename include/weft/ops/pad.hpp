#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

/// What lies beyond the end of (a, b, c).
enum class PadMode : std::uint8_t {
  constant,   // value, value, ...
  reflect,    // b, a, b, c, ...
  edge,       // c, c, ...
  wrap,       // a, b, c, a, ...
  symmetric,  // c, b, a, a, ...
  // PyTorch's names.
  zeros = constant,
  replicate = edge,
  circular = wrap,
};

struct PadOptions {
  PadMode mode = PadMode::constant;
  /// Converted to the tensor's dtype.
  Scalar value = 0;
};

struct PadWidth {
  std::int64_t before;
  std::int64_t after;
};

/// Lengthens the last axes, one for each of `widths`, in their order. A width may exceed the length of its axis.
Tensor pad(const Tensor& x, const std::vector<PadWidth>& widths, PadOptions options = {});

}  // namespace weft
