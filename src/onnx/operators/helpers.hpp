#pragma once

// What several families of operators share.

#include "onnx/operators/table.hpp"
#include "ops/axes.hpp"
#include "ops/building.hpp"
#include "weft/ops/activation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/indexing.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/math.hpp"
#include "weft/ops/matmul.hpp"
#include "weft/ops/pad.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::detail::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr ReduceOptions kKeepAxes{.keepdims = true};

/// The sizes of the axes [first, last).
inline Shape sizes_of(const Tensor& x, int first, int last = kMaxRank) {
  return Integers(x.shape().begin() + first, x.shape().begin() + std::min(last, x.rank()));
}

inline Shape followed_by(const Shape& first, const Shape& second) { return splice(first, first.rank(), 0, second); }

/// The axes [first, last).
inline Axes axes_between(int first, int last) { return axes_in(all_axes(last) & ~all_axes(first)); }

/// A vector, or one number, shaped so that it runs along `axis` of a tensor with `rank` axes.
inline Tensor along(const Tensor& vector, int axis, int rank) {
  return reshape(vector, followed_by({vector.size()}, Integers(std::max(rank - axis - 1, 0), 1)));
}

/// `x`, with elements added at both ends of each of its last axes. A negative width removes some.
Tensor padded_or_cut(Tensor x, std::vector<PadWidth> widths, PadOptions options = {});

/// Of an integer division.
Tensor truncated_quotient(const Tensor& a, const Tensor& b);

/// The usual convolution of a Conv node and its kin.
Tensor convolved(const Call& call, const Tensor& x, const Tensor& weight, const Tensor& bias);

enum class Border : std::uint8_t { zeros, edge, reflection };

struct Sampling {
  /// On each axis: 1 for the nearest element, 2 for a line and 4 for a cubic.
  int taps = 2;
  Border border = Border::zeros;
  /// Whether a reflection is about the centres of the outer elements, and not about their outer edges.
  bool align_corners = false;
};

/// The values of `x` [batch, channels, lengths...] at points, as [batch, channels, points]. There is a tensor
/// [batch, points] of coordinates for each length, in units of elements.
Tensor sampled(const Tensor& x, const Leaves& coordinates, Sampling how);

}  // namespace weft::detail::onnx
