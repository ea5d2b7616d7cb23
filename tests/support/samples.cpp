#include "support/samples.hpp"

#include <cmath>
#include <random>

#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"
#include "weft/ops/manipulation.hpp"
#include "weft/ops/reduction.hpp"

namespace weft::test {
namespace {

Tensor reverse_axis_order(const Tensor& x) {
  std::vector<int> order;
  for (int axis = x.rank() - 1; axis >= 0; --axis) order.push_back(axis);
  return permute_dims(x, order);
}

}  // namespace

Tensor sample(const Shape& shape, DType dtype, std::uint64_t seed, const Domain& domain) {
  dtype = domain.dtype.value_or(dtype);
  if (is_complex(dtype)) {
    return make_complex(sample(shape, real_dtype(dtype), seed, {domain.low, domain.high}),
                        sample(shape, real_dtype(dtype), ~seed, {-1, 1}));
  }
  std::mt19937_64 engine(seed);
  std::vector<double> values(shape.elements());
  for (double& value : values) {
    value = domain.low + (domain.high - domain.low) * std::ldexp(static_cast<double>(engine() >> 11), -53);
    if (!is_floating(dtype)) value = std::floor(value);
  }
  return tensor(values, shape).to(dtype);
}

Tensor dense_copy(const Tensor& x) {
  if (is_complex(x.dtype())) return make_complex(dense_copy(real(x)), dense_copy(imag(x)));
  const Tensor wide = is_floating(x.dtype()) ? tensor(x.to_vector<double>(), x.shape())
                                             : tensor(x.to_vector<std::int64_t>(), x.shape());
  return wide.to(x.dtype()).to(x.device());
}

Tensor stored_as(Storage storage, const Tensor& x) {
  if (x.rank() == 0) return storage == Storage::row_major ? x : stack({ones_like(x), x})[1];
  switch (storage) {
    case Storage::row_major: return dense_copy(x);
    case Storage::column_major: return reverse_axis_order(dense_copy(reverse_axis_order(x)));
    case Storage::spaced: return squeeze(slice(stack({ones_like(x), x}, -1), -1, 1, 2), -1);
    case Storage::padded_rows: return slice(concat({ones_like(x), x}, -1), -1, x.size(-1), 2 * x.size(-1));
    case Storage::reversed: return flip(dense_copy(flip(x)));
  }
  return x;
}

Tensor weighted_sum(const Tensor& y) {
  std::vector<std::complex<double>> turns(y.size());
  for (std::size_t i = 0; i < turns.size(); ++i) turns[i] = std::polar(1.0, -static_cast<double>(i + 1));
  const Tensor weights = tensor(turns, y.shape());
  return sum(real(y * (is_complex(y.dtype()) ? weights : real(weights)).to(y.dtype()).to(y.device())));
}

}  // namespace weft::test
