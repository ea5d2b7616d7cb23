#pragma once

// Linear systems whose operands have been checked. `a` and `b` have one rank and dtype, and the leading axes of `a`
// broadcast to those of `b`.

#include "weft/tree/traits.hpp"

namespace weft::detail {

enum class Triangle : std::uint8_t { lower, upper };

/// What a right-hand side is. A column of a cotangent that is all zeros gives zeros, even for a bad matrix.
enum class RightSide : std::uint8_t { value, cotangent };

/// a^-1 b. The derivatives are right for changes to `a` that stay within its triangle.
Tensor solve_within(Triangle triangle, const Tensor& a, const Tensor& b, RightSide side);

/// `lower` times `upper` is a matrix with its rows reordered. The factors are constants to every derivative.
struct Lu {
  static Lu of(const Tensor& a);

  Tensor lower;
  Tensor upper;
  Tensor rows;  // a column that says where each row came from
  Tensor sign;  // of that permutation
  WEFT_FIELDS(lower, upper, rows, sign)
};

/// a^-1 b, or a^-H b, given the factors of `a`. Its derivatives of every order use them again.
Tensor solve_factored(const Tensor& a, const Lu& lu, const Tensor& b, bool of_adjoint, RightSide side);

}  // namespace weft::detail
