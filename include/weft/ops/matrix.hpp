#pragma once

#include <optional>

#include "weft/tensor/tensor.hpp"

namespace weft {

// A diagonal `k` is above the main one if positive, and below it if negative. A matrix is the last two axes.

struct EyeOptions {
  std::int64_t k = 0;
  /// Without it, float32.
  std::optional<DType> dtype{};
};

/// Ones on a diagonal and zeros elsewhere, on the CPU.
Tensor eye(std::int64_t size, std::optional<DType> dtype = {});
Tensor eye(std::int64_t rows, std::int64_t columns, EyeOptions options = {});

/// `x` on and below diagonal `k`, or on and above it, and zeros elsewhere.
Tensor tril(const Tensor& x, std::int64_t k = 0);
Tensor triu(const Tensor& x, std::int64_t k = 0);

namespace linalg {

/// A diagonal of each matrix, as the last axis.
Tensor diagonal(const Tensor& x, std::int64_t k = 0);
/// The sum of that diagonal.
Tensor trace(const Tensor& x, std::int64_t k = 0);

/// The matrix of a[i] b[j], for two vectors.
Tensor outer(const Tensor& a, const Tensor& b);
/// The cross product along `axis`, which has size 3 in both. The other axes broadcast, as in `vecdot`.
Tensor cross(const Tensor& a, const Tensor& b, std::int64_t axis = -1);

}  // namespace linalg

}  // namespace weft
