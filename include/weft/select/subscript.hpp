#pragma once

// Reading and updating with an index for each axis, as NumPy's `x[...]` does: `x(i, Slice{1, -1})` and
// `x.at(i, j).set(v)`. An index is one of these:
//
//   an integer         picks one position, and drops the axis. A negative one counts from the end
//   a Slice            keeps a range of positions
//   an integer Tensor  picks a position for each of its elements. Several such tensors broadcast together
//   a bool Tensor      picks where it holds, on as many axes as it has. Its values must be known, as for `nonzero`
//   Ellipsis           stands for all the axes that no other index takes
//   NewAxis            inserts an axis of size 1
//
// Axes without an index stay whole. The axes of the index tensors take the place of those that they index. If a Slice,
// an Ellipsis or a NewAxis lies between two of the integers and tensors, they come first. A position out of range
// throws, also under `jit`.

#include <algorithm>
#include <optional>
#include <variant>

#include "weft/ops/operand.hpp"

namespace weft {

/// Python's `start:stop:step`. `Slice{}` is the whole axis, and `Slice{{}, {}, -1}` reverses it.
struct Slice {
  std::optional<std::int64_t> start{};
  std::optional<std::int64_t> stop{};
  std::int64_t step = 1;
};

namespace detail {

struct EllipsisIndex {};
struct NewAxisIndex {};

using AnyIndex = std::variant<std::int64_t, Slice, Tensor, EllipsisIndex, NewAxisIndex>;

template <class T>
AnyIndex any_index(const T& index) {
  if constexpr (std::unsigned_integral<T>) {  // one that has wrapped must not count from the end
    return static_cast<std::int64_t>(std::min<std::uint64_t>(index, INT64_MAX));
  } else if constexpr (std::integral<T>) {
    return static_cast<std::int64_t>(index);
  } else {
    return index;
  }
}

}  // namespace detail

inline constexpr detail::EllipsisIndex Ellipsis;  // NOLINT(readability-identifier-naming): as in Python
inline constexpr detail::NewAxisIndex NewAxis;    // NOLINT(readability-identifier-naming)

/// Some elements of a tensor, from `Tensor::at`. Each update returns a new tensor, and leaves the old one as it is. The
/// values broadcast to the shape of `get()`, and dtypes combine as in `where`.
class [[nodiscard]] Selected {
 public:
  Selected(Tensor x, std::vector<detail::AnyIndex> indices) : x_(std::move(x)), indices_(std::move(indices)) {}

  /// Without an index tensor, it is a view.
  Tensor get() const;

  /// Where an element is picked twice, the last value wins.
  [[nodiscard]] Tensor set(const Operand& values) const;
  // In these, every value counts.
  [[nodiscard]] Tensor add(const Operand& values) const;
  [[nodiscard]] Tensor multiply(const Operand& values) const;
  [[nodiscard]] Tensor min(const Operand& values) const;
  [[nodiscard]] Tensor max(const Operand& values) const;

 private:
  Tensor x_;
  std::vector<detail::AnyIndex> indices_;
};

template <detail::Index... Indices>
Selected Tensor::at(const Indices&... indices) const {
  return {*this, {detail::any_index(indices)...}};
}

template <detail::Index... Indices>
Tensor Tensor::operator()(const Indices&... indices) const {
  return at(indices...).get();
}

/// `size` positions of `axis` from `start` on. That is one integer, which may be traced, and counts from the end if it
/// is negative. A window that leaves the axis throws.
Tensor dynamic_slice(const Tensor& x, std::int64_t axis, const Tensor& start, std::int64_t size);
/// `x` with `window`, which has its rank, in the place of such a slice.
Tensor dynamic_update_slice(const Tensor& x, std::int64_t axis, const Tensor& start, const Tensor& window);

}  // namespace weft
