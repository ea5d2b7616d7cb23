// Every maths function on floats, written once as a formula. Each is right over the whole range, subnormals, infinities
// and NaN included.
//
// Include this file in the body of a class template with the parameter T, which is float or double. The class supplies
// a vocabulary. The interpreter's vocabulary computes on SIMD vectors (backend/cpu/interpreter/math-inl.hpp), and the
// one in codegen/element.cpp writes Code, which the printers turn into source for other back ends.
//
//   WEFT_FORMULA           starts a static member function
//   Real                   a T in each lane, or a literal. It has + - * / == < >
//   Bits                   an unsigned integer as wide as T. It has + - & ^ ==
//   Mask                   a bool in each lane. It has && || !=
//   fma, fms, fnma         a b + c, a b - c and c - a b, rounded once if kHasFma
//   abs, sqrt, copysign, is_nan, bits_of, from_bits, shift_left<n>, shift_right<n>
//   lesser(a, b)           a < b ? a : b, so b if either is NaN. `greater` is its mirror image
//   select(mask, a, b)     and only_if(mask, a) and zero_if(mask, a), whose other value is 0
//   patch<f>(mask, a, x)   select(mask, f(x), a), but f runs only if some lane needs it
//   library<op>(x)         the C library's sin, cos or erfc
//   scale(x, n)            x 2^n, only if kHasScale
//
// The including file must have included <limits>, <numbers> and codegen/maths/polynomials.hpp.

using Limits = std::numeric_limits<T>;

static constexpr bool kSingle = sizeof(T) == 4;
static constexpr int kMantissa = Limits::digits - 1;
/// Adding this rounds a small number to an integer, which is then in the low bits.
static constexpr T kRounder = kSingle ? 0x1.8p23 : 0x1.8p52;

static constexpr double inverse_factorial(int n) { return n <= 1 ? 1 : inverse_factorial(n - 1) / n; }

// These two keep a NaN.
WEFT_FORMULA Real at_most(Real x, Real limit) { return lesser(limit, x); }
WEFT_FORMULA Real at_least(Real x, Real limit) { return greater(limit, x); }

/// x, negated where `by` has its sign bit set.
WEFT_FORMULA Real flip_sign(Real x, Real by) { return from_bits(bits_of(x) ^ (bits_of(by) & bits_of(-0.0))); }

/// By Horner's rule, so the highest power comes first.
template <std::size_t Terms>
WEFT_FORMULA Real polynomial(const std::array<T, Terms>& coefficients, Real x) {
  Real total = coefficients[0];
#pragma GCC unroll 32
  for (std::size_t term = 1; term < Terms; ++term) total = fma(total, x, coefficients[term]);
  return total;
}

#include "codegen/maths/erf-inl.hpp"
#include "codegen/maths/exponential-inl.hpp"
#include "codegen/maths/piecewise-inl.hpp"
#include "codegen/maths/trigonometry-inl.hpp"
