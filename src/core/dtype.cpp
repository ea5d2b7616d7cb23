#include "weft/core/dtype.hpp"

#include <ostream>

#include "core/dispatch.hpp"
#include "core/fail.hpp"
#include "core/op.hpp"

namespace weft {

DType result_type(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_floating(a) != is_floating(b)) return is_floating(a) ? a : b;
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;

  const auto [with_sign, without_sign] = is_signed_integer(a) ? std::pair{a, b} : std::pair{b, a};
  for (const DType wide : {DType::i16, DType::i32, DType::i64}) {
    if (size_of(wide) >= size_of(with_sign) && size_of(wide) > size_of(without_sign)) return wide;
  }
  detail::fail("No dtype holds every value of both {} and {}. Convert one operand with Tensor::to.", a, b);
}

std::string to_string(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  const char* integer = is_signed_integer(dtype) ? "int" : "uint";
  return fmt::format("{}{}", is_floating(dtype) ? "float" : integer, 8 * size_of(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

Scalar Scalar::to(DType dtype) const {
  if (dtype == dtype_) return *this;
  return detail::dispatch(dtype_, [&](auto value) {
    std::memcpy(&value, &bits_, sizeof(value));
    return detail::dispatch(dtype, [&](auto zero) { return Scalar(detail::convert<decltype(zero)>(value)); });
  });
}

Scalar detail::reduction_identity(Op op, DType dtype) {
  if (op == Op::sum) return Scalar(0).to(dtype);
  if (dtype == DType::boolean) return op == Op::min;
  const double infinity = std::numeric_limits<double>::infinity();
  return Scalar(op == Op::max ? -infinity : infinity).to(dtype);
}

}  // namespace weft
