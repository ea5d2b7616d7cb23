#include "weft/ops/matmul.hpp"

#include "core/fail.hpp"
#include "ops/axes.hpp"
#include "ops/rules.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft {

namespace detail {

namespace {

constexpr std::array kMatmulRules{
    bilinear(Op::matmul,
             [](const Call& c, const Tensor& dy, std::size_t input) {
               const Tensor placed = beside(dy, c.out.device());
               const Guard own = c.attributes.as<Guard>();
               return input == 0 ? guarded_matmul(placed, transpose(conj(c.y)), guard_of(true, guards(own, 1)))
                                 : guarded_matmul(transpose(conj(c.x)), placed, guard_of(guards(own, 0), true));
             }),
};

DType product_dtype(std::string_view caller, const Tensor& a, const Tensor& b) {
  const DType dtype = result_type(a.dtype(), b.dtype());
  if (dtype == DType::boolean) fail("{}: bool is not a number. Convert it with Tensor::to.", caller);
  return dtype;
}

/// `x` as a matrix with one column for each position on `axes`, which are taken in the order given.
Tensor with_columns(const Tensor& x, const Axes& axes) {
  const AxisMask mask = resolve_axes("tensordot", axes, x.shape());
  const AxisMask last = all_axes(x.rank()) & ~all_axes(x.rank() - static_cast<int>(axes.size()));
  return reshape(moveaxis(x, axes, axes_in(last)), {extent(x.shape(), ~mask), extent(x.shape(), mask)});
}

Shape batch_of(const Tensor& x) { return splice(x.shape(), x.rank() - 2, 2, {}); }

}  // namespace

Tensor guarded_matmul(const Tensor& a, const Tensor& b, Guard guard) {
  const std::int64_t rows = a.shape()[-2];
  const std::int64_t depth = a.shape()[-1];
  const std::int64_t columns = b.shape()[-1];
  const Shape batch = broadcast_shapes("matmul (the leading axes)", batch_of(a), batch_of(b));
  const auto batched = [&](const Shape& matrix) { return splice(batch, batch.rank(), 0, matrix); };
  const Shape shape = batched({rows, columns});
  check_shape("matmul", shape);
  // One matrix on the right makes a single tall product, whose gradient needs no sum over the batch.
  if (a.rank() > 2 && b.rank() == 2)
    return reshape(guarded_matmul(reshape(a, {batch.elements() * rows, depth}), b, guard), shape);
  return apply(Op::matmul, {broadcast_to(a, batched({rows, depth})), broadcast_to(b, batched({depth, columns}))},
               guard);
}

std::span<const Rule> matmul_rules() { return kMatmulRules; }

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
  const DType dtype = detail::product_dtype("matmul", a, b);
  const auto as_matrix = [&](const Tensor& x, int new_axis) {
    return detail::promoted(x.rank() == 1 ? expand_dims(x, new_axis) : x, dtype);
  };
  Tensor product = detail::guarded_matmul(as_matrix(a, 0), as_matrix(b, 1), detail::Guard::none);
  if (a.rank() == 1) product = squeeze(product, -2);
  return b.rank() == 1 ? squeeze(product, -1) : product;
}

Tensor vecdot(const Tensor& a, const Tensor& b, std::int64_t axis) {
  const Shape shape = detail::broadcast_shapes("vecdot", a.shape(), b.shape());
  const int from_end = detail::resolve_axis("vecdot", axis, shape) - shape.rank();
  if (std::min(a.rank(), b.rank()) < -from_end || a.shape()[from_end] != b.shape()[from_end]) {
    detail::fail("vecdot: the shapes {} and {} must have the same size on axis {}.", a.shape(), b.shape(), axis);
  }
  const DType dtype = detail::product_dtype("vecdot", a, b);
  return sum(detail::widened(conj(a)) * detail::widened(b), from_end).to(dtype);
}

Tensor tensordot(const Tensor& a, const Tensor& b, int count) {
  if (count < 0 || count > std::min(a.rank(), b.rank())) {
    detail::fail("tensordot: cannot sum over {} axes of the shapes {} and {}.", count, a.shape(), b.shape());
  }
  const detail::AxisMask first = detail::all_axes(count);
  return tensordot(a, b, detail::axes_in(first << (a.rank() - count)), detail::axes_in(first));
}

Tensor tensordot(const Tensor& a, const Tensor& b, const Axes& a_axes, const Axes& b_axes) {
  const Shape rows = detail::without_axes(a.shape(), detail::resolve_axes("tensordot", a_axes, a.shape()));
  const Shape columns = detail::without_axes(b.shape(), detail::resolve_axes("tensordot", b_axes, b.shape()));
  const auto sizes = [](const Tensor& x, const Axes& axes) {
    Shape picked;
    for (const std::int64_t axis : axes) picked.push_back(x.shape()[axis]);
    return picked;
  };
  if (sizes(a, a_axes) != sizes(b, b_axes)) {
    detail::fail("tensordot: the summed axes must have equal sizes, but have {} in the shape {} and {} in {}.",
                 sizes(a, a_axes), a.shape(), sizes(b, b_axes), b.shape());
  }
  detail::product_dtype("tensordot", a, b);
  const Tensor product = matmul(detail::with_columns(a, a_axes), transpose(detail::with_columns(b, b_axes)));
  return reshape(product, detail::splice(columns, 0, 0, rows));
}

}  // namespace weft
