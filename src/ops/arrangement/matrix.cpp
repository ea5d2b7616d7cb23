#include "weft/ops/matrix.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"
#include "weft/ops/repeat.hpp"

namespace weft {

namespace {

void require_matrices(std::string_view caller, const Tensor& x) {
  if (x.rank() < 2) detail::fail("{}: the shape {} needs at least two axes.", caller, x.shape());
}

/// Which diagonal each element of a matrix of `x` is on.
Tensor diagonal_numbers(std::string_view caller, const Tensor& x) {
  require_matrices(caller, x);
  return detail::iota({x.shape()[-1]}, DType::i64, x) - detail::iota({x.shape()[-2], 1}, DType::i64, x);
}

Tensor diagonal_of(std::string_view caller, const Tensor& x, std::int64_t k) {
  require_matrices(caller, x);
  const std::int64_t rows = x.shape()[-2];
  const std::int64_t columns = x.shape()[-1];
  k = std::clamp(k, -rows, columns);
  const std::int64_t start = k >= 0 ? k : -k * columns;
  const std::int64_t length = k >= 0 ? std::min(rows, columns - k) : std::min(rows + k, columns);
  const Tensor flat = reshape(x, detail::splice(x.shape(), x.rank() - 2, 2, {rows * columns}));
  return slice(flat, -1, start, start + length * (columns + 1), columns + 1);
}

}  // namespace

Tensor eye(std::int64_t size, std::optional<DType> dtype) { return eye(size, size, {.dtype = dtype}); }

Tensor eye(std::int64_t rows, std::int64_t columns, EyeOptions options) {
  detail::check_shape("eye", {rows, columns});
  return detail::in_dtype(diagonal_numbers("eye", zeros({rows, columns})) == options.k, options.dtype);
}

Tensor tril(const Tensor& x, std::int64_t k) { return where(diagonal_numbers("tril", x) <= k, x, false); }
Tensor triu(const Tensor& x, std::int64_t k) { return where(diagonal_numbers("triu", x) >= k, x, false); }

Tensor matrix(std::initializer_list<std::initializer_list<Operand>> rows) {
  const std::size_t width = rows.size() > 0 ? rows.begin()->size() : 0;
  std::vector<Operand> entries;
  for (const auto& row : rows) {
    if (row.size() != width)
      detail::fail("matrix: row {} has {} entries, but row 0 has {}.", &row - rows.begin(), row.size(), width);
    entries.insert(entries.end(), row);
  }
  if (entries.empty()) return zeros({rows.size(), 0});
  const Tensor* widest = nullptr;
  Shape batch;
  for (const Operand& entry : entries) {
    const Tensor* own = entry.tensor();
    if (own != nullptr) batch = detail::broadcast_shapes("matrix", batch, own->shape());
    if (own != nullptr && (widest == nullptr || result_type(own->dtype(), widest->dtype()) != widest->dtype()))
      widest = own;
  }
  std::vector<Tensor> parts;
  for (const Operand& entry : entries) {
    if (entry.tensor() != nullptr) {
      parts.push_back(*entry.tensor());
    } else {
      parts.push_back(widest != nullptr ? detail::number_beside("matrix", entry, *widest) : full({}, entry.number()));
    }
  }
  const Tensor flat = stack(broadcast_arrays(parts), -1);
  return reshape(flat, detail::splice(flat.shape(), flat.rank() - 1, 1, {rows.size(), width}));
}

Tensor diag(const Tensor& x, std::int64_t k) {
  if (x.rank() == 2) return diagonal_of("diag", x, k);
  if (x.rank() != 1)
    detail::fail("diag: the shape {} must be a vector's or a matrix's. Use vmap for several.", x.shape());
  if (k < -(std::int64_t{1} << 30) || k > std::int64_t{1} << 30) detail::fail("diag: diagonal {} is too far out.", k);
  const std::int64_t size = x.size() + std::abs(k);
  detail::check_shape("diag", {size, size});
  const detail::SliceRange places{0, x.size() == 0 ? 0 : (k >= 0 ? k : -k * size), size + 1};
  return reshape(detail::apply(detail::Op::pad, {size * size}, x.dtype(), {x}, places), {size, size});
}

Tensor kron(const Tensor& a, const Tensor& b) {
  const int rank = std::max(a.rank(), b.rank());
  if (2 * rank > kMaxRank)
    detail::fail("kron: the shapes {} and {} may have at most {} axes.", a.shape(), b.shape(), kMaxRank / 2);
  Shape blocks;
  Shape within;
  Shape joined;
  for (int axis = -rank; axis < 0; ++axis) {
    const auto size = [axis](const Tensor& x) { return axis >= -x.rank() ? x.shape()[axis] : 1; };
    blocks = detail::splice(blocks, blocks.rank(), 0, {size(a), 1});
    within = detail::splice(within, within.rank(), 0, {1, size(b)});
    joined.push_back(size(a) * size(b));
  }
  return reshape(reshape(a, blocks) * reshape(b, within), joined);
}

Tensor linalg::diagonal(const Tensor& x, std::int64_t k) { return diagonal_of("linalg::diagonal", x, k); }
Tensor linalg::trace(const Tensor& x, std::int64_t k) { return sum(diagonal_of("linalg::trace", x, k), -1); }

Tensor linalg::outer(const Tensor& a, const Tensor& b) {
  if (a.rank() != 1 || b.rank() != 1) {
    detail::fail("linalg::outer: the shapes {} and {} must be vectors'. Use vmap for several.", a.shape(), b.shape());
  }
  return expand_dims(a, 1) * b;
}

Tensor linalg::cross(const Tensor& a, const Tensor& b, std::int64_t axis) {
  const Shape shape = detail::broadcast_shapes("linalg::cross", a.shape(), b.shape());
  const int from_end = detail::resolve_axis("linalg::cross", axis, shape) - shape.rank();
  if (std::min(a.rank(), b.rank()) < -from_end || a.shape()[from_end] != 3 || b.shape()[from_end] != 3) {
    detail::fail("linalg::cross: the shapes {} and {} must have size 3 on axis {}.", a.shape(), b.shape(), axis);
  }
  const auto next = [&](const Tensor& x) { return roll(x, -1, from_end); };
  const Tensor left = detail::widened(a);
  const Tensor right = detail::widened(b);
  return next(left * next(right) - next(left) * right).to(result_type(a.dtype(), b.dtype()));
}

}  // namespace weft
