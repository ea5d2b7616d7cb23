#include "ops/reduction/products.hpp"

#include <cmath>

#include "backend/backend.hpp"
#include "ops/axes.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::detail {

namespace {

using Combine = Tensor (*)(const Operand&, const Operand&);

/// Every prefix of `axis`, combined. The prefixes of neighbouring pairs are those that end on an odd position, and one
/// more element gives the rest. So the work is linear, and the depth and the rounding error are logarithmic.
Tensor prefixes(Combine combine, const Tensor& x, int axis) {
  const std::int64_t length = x.shape()[axis];
  if (length < 2) return without_tie(x);
  const std::int64_t pairs = length / 2;
  const Tensor odd = prefixes(combine, combine(slice(x, axis, 0, -1, 2), slice(x, axis, 1, length, 2)), axis);
  const Tensor later_even = combine(slice(odd, axis, 0, (length - 1) / 2), slice(x, axis, 2, length, 2));
  const Tensor even = concat({slice(x, axis, 0, 1), later_even}, axis);
  const Tensor paired =
      reshape(stack({slice(even, axis, 0, pairs), odd}, axis + 1), with_size(x.shape(), axis, 2 * pairs));
  return length % 2 == 0 ? paired : concat({paired, slice(even, axis, pairs, length)}, axis);
}

/// Multiplies neighbours until one element is left on `axis`.
Tensor whole_product(const Tensor& factors, int axis) {
  Tensor x = factors;
  if (x.shape()[axis] == 0) return ones(with_size(x.shape(), axis, 1), x.dtype());
  std::vector<Tensor> left_over;
  for (std::int64_t length = x.shape()[axis]; length > 1; length /= 2) {
    if (length % 2 == 1) left_over.push_back(slice(x, axis, length - 1, length));
    x = slice(x, axis, 0, -1, 2) * slice(x, axis, 1, length, 2);
  }
  for (auto factor = left_over.rbegin(); factor != left_over.rend(); ++factor) x *= *factor;
  return without_tie(x);
}

Tensor every_product(const Tensor& x, int axis) { return prefixes(multiply, x, axis); }

int bits_per_level(DType dtype) { return real_dtype(dtype) == DType::f64 ? 512 : 64; }

/// `combine` multiplies runs of neighbours, and gives the products of the last prefixes of the axis. Each factor is
/// first moved by whole levels, such that every prefix has level 0. Then every run is in range.
Tensor products_in_range(Tensor (*combine)(const Tensor&, int), const Tensor& x, int axis) {
  const std::int64_t length = x.shape()[axis];
  if (!is_inexact(x.dtype()) || length <= 2) return combine(x, axis);
  const Tensor wide = promoted(x, result_type(x.dtype(), widest_float(x.device())));
  const bool has_room = real_dtype(wide.dtype()) == DType::f64 && real_dtype(x.dtype()) != DType::f64;
  const auto narrowed = [&](const Tensor& y) {
    return has_default_precision(x) ? by_default(y, x.dtype()) : y.to(x.dtype());
  };
  // Six factors of float32 cannot leave the range of float64.
  if (has_room && length <= 6) return narrowed(combine(wide, axis));

  const Tensor levels = round(running_sums(levels_of(wide), axis));
  const Tensor before =
      concat({zeros(with_size(x.shape(), axis, 1), levels.dtype()), slice(levels, axis, 0, -1)}, axis);
  const Tensor small = combine(raised_by(wide, before - levels), axis);
  const Tensor own = slice(levels, axis, length - small.shape()[axis], length);
  const Tensor result = raised_by(small, own);
  if (has_room || !is_recorded(x)) return narrowed(result);
  // A result at the end of the range would take its cotangents out of it, although the gradient may be well inside.
  return narrowed(where(abs(own) <= 1, result, refined(combine(wide, axis), result)));
}

}  // namespace

Tensor row_products(const Tensor& x) { return products_in_range(whole_product, x, 1); }

Tensor running_products(const Tensor& x, int axis) { return products_in_range(every_product, x, axis); }

Tensor running_sums(const Tensor& x, int axis) { return prefixes(add, widened(x), axis).to(x.dtype()); }

Tensor levels_of(const Tensor& x) {
  const Tensor bits = log2(abs(without_gradient(x)));
  return where(isfinite(bits), bits * (1.0 / bits_per_level(x.dtype())), 0);
}

Tensor raised_by(Tensor x, const Tensor& levels) {
  const Tensor unit = full({}, std::exp2(bits_per_level(x.dtype())), levels.dtype());
  // Three levels reach from 0 to beyond either end of the range.
  for (int done = 0; done < 3; ++done) x *= where(levels > done, unit, where(levels < -done, 1 / unit, 1));
  return x;
}

}  // namespace weft::detail
