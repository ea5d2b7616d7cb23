// Comparisons, and ops on bools and bits. None has a derivative.

#include <limits>

#include "core/fail.hpp"
#include "ops/elementwise/operands.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft {

namespace {

using detail::binary;
using detail::common_dtype;
using detail::fail;
using detail::Op;
using detail::require_bool;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Tensor comparison(Op op, const Operand& a, const Operand& b) {
  return binary(op, a, b, common_dtype(a, b), DType::boolean);
}

Tensor mirrored(std::string_view caller, Op op, const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  detail::refuse_complex(caller, dtype);
  return binary(op, b, a, dtype, DType::boolean);
}

Tensor logic(std::string_view caller, Op op, const Tensor& a, const Tensor& b) {
  require_bool(caller, a);
  require_bool(caller, b);
  return comparison(op, a, b);
}

void require_integer(std::string_view caller, DType dtype) {
  if (!is_integer(dtype)) fail("{}: needs integers, but got {}. Convert with Tensor::to.", caller, dtype);
}

Tensor on_integers(std::string_view caller, Op op, const Operand& a, const Operand& b) {
  const DType dtype = common_dtype(a, b);
  require_integer(caller, dtype);
  return binary(op, a, b, dtype, dtype);
}

Tensor bitwise(Op op, Op for_bools, const Operand& a, const Operand& b) {
  return common_dtype(a, b) == DType::boolean ? comparison(for_bools, a, b) : on_integers(name_of(op), op, a, b);
}

}  // namespace

Tensor equal(const Operand& a, const Operand& b) { return comparison(Op::equal, a, b); }
Tensor not_equal(const Operand& a, const Operand& b) { return comparison(Op::not_equal, a, b); }
Tensor less(const Operand& a, const Operand& b) { return comparison(Op::less, a, b); }
Tensor less_equal(const Operand& a, const Operand& b) { return comparison(Op::less_equal, a, b); }
Tensor greater(const Operand& a, const Operand& b) { return mirrored("greater", Op::less, a, b); }
Tensor greater_equal(const Operand& a, const Operand& b) { return mirrored("greater_equal", Op::less_equal, a, b); }

Tensor isnan(const Tensor& x) { return x != x; }

Tensor isinf(const Tensor& x) {
  if (is_complex(x.dtype())) return isinf(real(x)) || isinf(imag(x));
  return is_floating(x.dtype()) ? abs(x) == kInfinity : full(x.shape(), false);
}

Tensor isfinite(const Tensor& x) {
  if (is_complex(x.dtype())) return isfinite(real(x)) && isfinite(imag(x));
  return is_floating(x.dtype()) ? abs(x) < kInfinity : full(x.shape(), true);
}

Tensor signbit(const Tensor& x) {
  detail::refuse_complex("signbit", x.dtype());
  return copysign(1, x) < 0;
}

Tensor logical_and(const Tensor& a, const Tensor& b) { return logic("logical_and", Op::logical_and, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return logic("logical_or", Op::logical_or, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return logic("logical_xor", Op::not_equal, a, b); }

Tensor logical_not(const Tensor& x) {
  require_bool("logical_not", x);
  return detail::apply(Op::logical_not, {x});
}

Tensor bitwise_and(const Operand& a, const Operand& b) { return bitwise(Op::bitwise_and, Op::logical_and, a, b); }
Tensor bitwise_or(const Operand& a, const Operand& b) { return bitwise(Op::bitwise_or, Op::logical_or, a, b); }
Tensor bitwise_xor(const Operand& a, const Operand& b) { return bitwise(Op::bitwise_xor, Op::not_equal, a, b); }
Tensor bitwise_left_shift(const Operand& x, const Operand& count) {
  return on_integers("bitwise_left_shift", Op::shift_left, x, count);
}
Tensor bitwise_right_shift(const Operand& x, const Operand& count) {
  return on_integers("bitwise_right_shift", Op::shift_right, x, count);
}

Tensor bitwise_invert(const Tensor& x) {
  if (x.dtype() == DType::boolean) return !x;
  require_integer("bitwise_invert", x.dtype());
  return x ^ full({}, -1, x.dtype());
}

}  // namespace weft
