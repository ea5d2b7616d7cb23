#include "weft/ops/matmul.hpp"

#include "core/fail.hpp"
#include "ops/rules.hpp"
#include "weft/ops/manipulation.hpp"

namespace weft {

namespace detail {

namespace {

constexpr std::array kRules{
    bilinear(Op::matmul,
             [](const Call& c, const Tensor& dy, std::size_t input) {
               return input == 0 ? matmul(dy, transpose(c.y)) : matmul(transpose(c.x), dy);
             }),
};

Shape batch_of(const Tensor& x) { return splice(x.shape(), x.rank() - 2, 2, {}); }

Tensor matrix_product(const Tensor& a, const Tensor& b) {
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t depth = a.shape()[-1];
  const std::int64_t columns = b.shape()[-1];
  const Shape batch = broadcast_shapes("matmul (the leading axes)", batch_of(a), batch_of(b));
  const auto batched = [&](const Shape& matrix) { return splice(batch, batch.rank(), 0, matrix); };
  const Shape shape = batched({rows, columns});
  check_shape("matmul", shape);
  // One matrix on the right makes a single tall product, whose gradient needs no sum over the batch.
  if (a.rank() > 2 && b.rank() == 2)
    return reshape(matrix_product(reshape(a, {batch.elements() * rows, depth}), b), shape);
  return apply(Op::matmul, shape, a.dtype(),
               {broadcast_to(a, batched({rows, depth})), broadcast_to(b, batched({depth, columns}))});
}

}  // namespace

std::span<const Rule> matmul_rules() { return kRules; }

}  // namespace detail

Tensor matmul(const Tensor& a, const Tensor& b) {
  if (a.rank() == 0 || b.rank() == 0) {
    detail::fail("matmul: the shapes are {} and {}, but each needs an axis. Scale with operator*.", a.shape(),
                 b.shape());
  }
  const std::int64_t b_rows = b.shape()[b.rank() == 1 ? 0 : -2];
  if (a.shape().back() != b_rows) {
    detail::fail("matmul: the shapes {} and {} do not fit: the first has {} columns, but the second has {} rows.",
                 a.shape(), b.shape(), a.shape().back(), b_rows);
  }
  const DType dtype = result_type(a.dtype(), b.dtype());
  if (dtype == DType::boolean) detail::fail("matmul: bool is not a number. Convert it with Tensor::to.");

  Tensor product = detail::matrix_product(a.rank() == 1 ? expand_dims(a.to(dtype), 0) : a.to(dtype),
                                          b.rank() == 1 ? expand_dims(b.to(dtype), 1) : b.to(dtype));
  if (a.rank() == 1) product = squeeze(product, -2);
  return b.rank() == 1 ? squeeze(product, -1) : product;
}

}  // namespace weft
