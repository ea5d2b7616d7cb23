#include "weft/core/dtype.hpp"

#include <ostream>

#include "core/dispatch.hpp"
#include "core/fail.hpp"

namespace weft {

namespace {

int bits_of(DType dtype) { return static_cast<int>(8 * size_of(dtype)); }

/// The binary digits of the largest magnitude, or of the significand.
int digits_of(DType dtype) {
  if (is_inexact(dtype)) return finfo(dtype).digits;
  return bits_of(dtype) - (is_signed_integer(dtype) ? 1 : 0);
}

FloatInfo float_info(DType dtype, int digits, int max_exponent) {
  const double eps = std::ldexp(1.0, 1 - digits);
  const double max = std::ldexp(2 - eps, max_exponent);
  return {bits_of(dtype), digits, eps, max, -max, std::ldexp(1.0, 1 - max_exponent), dtype};
}

}  // namespace

DType result_type(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  if (is_inexact(a) != is_inexact(b)) return is_inexact(a) ? a : b;
  if (is_complex(a) || is_complex(b)) {
    return real_dtype(a) == DType::f64 || real_dtype(b) == DType::f64 ? DType::c128 : DType::c64;
  }
  if (is_half(a) && is_half(b)) return DType::f32;
  if (is_signed_integer(a) == is_signed_integer(b)) return size_of(a) > size_of(b) ? a : b;

  const auto [with_sign, without_sign] = is_signed_integer(a) ? std::pair{a, b} : std::pair{b, a};
  for (const DType wide : {DType::i16, DType::i32, DType::i64}) {
    if (size_of(wide) >= size_of(with_sign) && size_of(wide) > size_of(without_sign)) return wide;
  }
  detail::fail("No dtype holds every value of both {} and {}. Convert one operand with Tensor::to.", a, b);
}

bool can_cast(DType from, DType to) {
  if (from == DType::boolean || to == DType::boolean) return from == DType::boolean;
  if (is_inexact(from)) return result_type(from, to) == to;
  return digits_of(from) <= digits_of(to) && !(is_signed_integer(from) && is_unsigned_integer(to));
}

bool isdtype(DType dtype, DTypeKind kind) {
  switch (kind) {
    case DTypeKind::boolean: return dtype == DType::boolean;
    case DTypeKind::signed_integer: return is_signed_integer(dtype);
    case DTypeKind::unsigned_integer: return is_unsigned_integer(dtype);
    case DTypeKind::integral: return is_integer(dtype);
    case DTypeKind::real_floating: return is_floating(dtype);
    case DTypeKind::complex_floating: return is_complex(dtype);
    case DTypeKind::numeric: break;
  }
  return dtype != DType::boolean;
}

FloatInfo finfo(DType dtype) {
  switch (real_dtype(dtype)) {
    case DType::f16: return float_info(DType::f16, 11, 15);
    case DType::bf16: return float_info(DType::bf16, 8, 127);
    case DType::f32: return float_info(DType::f32, 24, 127);
    case DType::f64: return float_info(DType::f64, 53, 1023);
    default: detail::fail("finfo: {} is neither floating nor complex. For integers there is iinfo.", dtype);
  }
}

IntegerInfo iinfo(DType dtype) {
  if (!is_integer(dtype)) detail::fail("iinfo: {} is not an integer dtype. For floats there is finfo.", dtype);
  const std::uint64_t max = ~std::uint64_t{0} >> (64 - digits_of(dtype));
  return {bits_of(dtype), max, is_signed_integer(dtype) ? -static_cast<std::int64_t>(max) - 1 : 0, dtype};
}

std::string to_string(DType dtype) {
  if (dtype == DType::boolean) return "bool";
  if (dtype == DType::bf16) return "bfloat16";
  const char* integer = is_signed_integer(dtype) ? "int" : "uint";
  const char* inexact = is_complex(dtype) ? "complex" : "float";
  return fmt::format("{}{}", is_integer(dtype) ? integer : inexact, bits_of(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

void detail::throw_not_native(DType dtype) { fail("There is no kernel that computes in {}.", dtype); }

void detail::check_conversion(DType from, DType to) {
  if (!is_complex(from) || is_complex(to) || to == DType::boolean) return;
  fail("Converting {} to {} would drop the imaginary part. Take real, imag or abs first.", from, to);
}

}  // namespace weft
