#include "weft/ops/matrix.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/reduction.hpp"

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

Tensor eye(std::int64_t size, DType dtype) { return eye(size, size, {.dtype = dtype}); }

Tensor eye(std::int64_t rows, std::int64_t columns, EyeOptions options) {
  detail::check_shape("eye", {rows, columns});
  return (diagonal_numbers("eye", zeros({rows, columns})) == options.k).to(options.dtype);
}

Tensor tril(const Tensor& x, std::int64_t k) { return where(diagonal_numbers("tril", x) <= k, x, false); }
Tensor triu(const Tensor& x, std::int64_t k) { return where(diagonal_numbers("triu", x) >= k, x, false); }

Tensor linalg::diagonal(const Tensor& x, std::int64_t k) { return diagonal_of("linalg::diagonal", x, k); }
Tensor linalg::trace(const Tensor& x, std::int64_t k) { return sum(diagonal_of("linalg::trace", x, k), -1); }

}  // namespace weft
