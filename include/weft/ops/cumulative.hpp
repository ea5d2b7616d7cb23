#pragma once

#include "weft/tensor/tensor.hpp"

namespace weft {

struct CumulativeOptions {
  /// Puts the empty sum or product first, which makes the axis one longer.
  bool include_initial = false;
};

/// Running totals along an axis, which may be left out for a vector. Integers widen as in `sum`.
Tensor cumulative_sum(const Tensor& x);
Tensor cumulative_sum(const Tensor& x, std::int64_t axis, CumulativeOptions options = {});
/// Its derivatives are exact where elements are zero.
Tensor cumulative_prod(const Tensor& x);
Tensor cumulative_prod(const Tensor& x, std::int64_t axis, CumulativeOptions options = {});

struct DiffOptions {
  /// How many times to take differences.
  std::int64_t n = 1;
  /// Joined to the axis beforehand, if given.
  Tensor prepend{};
  Tensor append{};
};

/// Each element less the one before it on `axis`. For bools, whether they differ.
Tensor diff(const Tensor& x, std::int64_t axis = -1, const DiffOptions& options = {});

}  // namespace weft
