#pragma once

// A matrix is the last two axes of a tensor, and the axes before them broadcast. The work is done on the CPU. A matrix
// that is exactly singular gives NaN, and does not affect the others in its batch.

#include "weft/tensor/tensor.hpp"

namespace weft::linalg {

/// The x for which `matmul(a, x)` is `b`. `b` is a vector if it has one axis, and otherwise holds matrices.
Tensor solve(const Tensor& a, const Tensor& b);

struct TriangularOptions {
  bool upper = false;
  /// Takes the diagonal to be ones.
  bool unitriangular = false;
};

/// As `solve`, with zeros in place of what lies outside one triangle of `a`.
Tensor solve_triangular(const Tensor& a, const Tensor& b, TriangularOptions options = {});

Tensor inv(const Tensor& a);

/// The product of `exponent` copies of `a`, or of its inverse if the exponent is negative.
Tensor matrix_power(const Tensor& a, std::int64_t exponent);

}  // namespace weft::linalg
