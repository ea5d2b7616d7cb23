#include <bit>
#include <numbers>

#include "portable/algorithms.hpp"

namespace weft::detail::portable {

namespace {

/// Up to this length a prime's transform is one product, and so is any other's up to the radix.
constexpr std::int64_t kLongestPrime = 61, kRadix = 8;

/// exp(-2 pi i k / n) for each k, or its conjugate.
Tensor roots_of_unity(const Tensor& k, std::int64_t n, bool is_inverse, DType dtype) {
  const Tensor angles =
      remainder(k, n).to(DType::f64) * ((is_inverse ? 2 : -2) * std::numbers::pi / static_cast<double>(n));
  return make_complex(cos(angles), sin(angles)).to(dtype);
}

/// Bluestein's algorithm: a convolution with a chirp, by transforms whose length is a power of two.
Tensor by_convolution(const Tensor& x, bool is_inverse, DType dtype) {
  const std::int64_t n = x.size(-1);
  const auto length = static_cast<std::int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * n - 1)));
  const Tensor k = arange(length), distance = minimum(k, length - k);
  const Tensor chirp = where(distance < n, roots_of_unity(distance * distance, 2 * n, is_inverse, DType::c128), 0);
  const Tensor response = (fourier_sums(conj(chirp), false) / length).to(dtype), own = slice(chirp, 0, 0, n).to(dtype);
  const Tensor padded = concat({x * own, zeros(with_size(x.shape(), x.rank() - 1, length - n), dtype)}, -1);
  return slice(fourier_sums(fourier_sums(padded, false) * response, true), -1, 0, n) * own;
}

}  // namespace

/// A bitonic network in which every exchange puts the earlier element first, so any length will do.
Tensor sorted_order(const Tensor& x, Order order) {
  const std::int64_t n = x.size(-1);
  std::vector<std::int64_t> masks;
  for (std::int64_t half = 1; half < n; half *= 2) {
    masks.push_back(2 * half - 1);
    for (std::int64_t distance = half / 2; distance > 0; distance /= 2) masks.push_back(distance);
  }
  const auto is_before = [&](const Tensor& a, const Tensor& b) {
    const Tensor by_value = order.descending ? a > b : a < b;
    return is_floating(a.dtype()) ? by_value || (order.puts_nan_first ? a != a && b == b : a == a && b != b) : by_value;
  };
  using Entries = std::pair<Tensor, Tensor>;
  const auto exchange = [&](const Entries& now, const Tensor& mask) {
    const auto& [keys, places] = now;
    const Tensor own = iota({n}, DType::i64, keys), mirrored = bitwise_xor(own, mask),
                 partners = where(mirrored < n, mirrored, own);
    const Tensor other_keys = lines_at(keys, x.rank() - 1, partners), others = lines_at(places, x.rank() - 1, partners);
    const Tensor is_first = is_before(keys, other_keys) || (!is_before(other_keys, keys) && places < others);
    const Tensor stays = is_first == (own < partners);
    return Entries{where(stays, keys, other_keys), where(stays, places, others)};
  };
  return foldl_init(exchange, tensor(masks), Entries{x, broadcast_to(iota({n}, DType::i64, x), x.shape())}).second;
}

/// Cooley and Tukey's algorithm, with a product for each factor of the length.
Tensor fourier_sums(const Tensor& x, bool is_inverse) {
  const std::int64_t n = x.size(-1);
  const DType dtype = result_type(x.dtype(), DType::c64);
  std::int64_t factor = std::min(n, kRadix);
  while (n % factor != 0) --factor;
  for (std::int64_t larger = kRadix; factor == 1 && larger <= n; ++larger) factor = n % larger == 0 ? larger : 1;
  const auto table = [&](std::int64_t rows, std::int64_t columns) {
    return roots_of_unity(reshape(arange(rows), {rows, 1}) * arange(columns), n, is_inverse, dtype);
  };
  if (factor == n) return n <= kLongestPrime ? matmul(x.to(dtype), table(n, n)) : by_convolution(x, is_inverse, dtype);
  const Tensor lines = reshape(x, {x.size() / n, factor, n / factor});
  const Tensor first = transpose(fourier_sums(transpose(lines), is_inverse));
  return reshape(transpose(fourier_sums(first * table(factor, n / factor), is_inverse)), x.shape());
}

Tensor whole_spectrum(const Tensor& half, std::int64_t length) {
  // The first term and the middle one are real, whatever is stored there.
  const Tensor k = iota({half.size(-1)}, DType::i64, half);
  return concat(
      {where(k == 0 || 2 * k == length, real(half), half), conj(flip(slice(half, -1, 1, (length + 1) / 2), -1))}, -1);
}

}  // namespace weft::detail::portable
