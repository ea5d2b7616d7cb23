#pragma once

// Ops whose result's length depends on the values. Under `jit`, `vmap` or a loop, no values are known, so give a
// `bound`. The results then have that length, and are padded with zeros. Finding more than `bound` throws.

#include <optional>

#include "weft/tree/traits.hpp"

namespace weft {

/// The int64 positions of the elements that are not 0, in row-major order: one vector for each axis. With a bound,
/// `count_nonzero(x)` says how many are real.
std::vector<Tensor> nonzero(const Tensor& x, std::optional<std::int64_t> bound = {});

// These work on the flattened `x`, and give its distinct values in rising order. Each NaN is distinct, and comes last.
// With a bound, the padding has a count of 0.

struct UniqueAll {
  Tensor values;
  /// Where each value first occurs.
  Tensor indices;
  /// In the shape of `x`: where each of its elements is among the values.
  Tensor inverse_indices;
  Tensor counts;
  WEFT_FIELDS(values, indices, inverse_indices, counts)
};

UniqueAll unique_all(const Tensor& x, std::optional<std::int64_t> bound = {});
/// The gradient of a value goes to its first occurrence.
Tensor unique_values(const Tensor& x, std::optional<std::int64_t> bound = {});
/// The values, and their counts.
std::pair<Tensor, Tensor> unique_counts(const Tensor& x, std::optional<std::int64_t> bound = {});
/// The values, and the inverse indices.
std::pair<Tensor, Tensor> unique_inverse(const Tensor& x, std::optional<std::int64_t> bound = {});

}  // namespace weft
