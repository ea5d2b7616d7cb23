#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements. The number counts all of its bits, so `c64` is a pair of `f32`.
enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, f16, bf16, c64, c128 };

/// A C++ type that can be a tensor's element. C++20 has none for the half types: convert those to or from `float`.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double> ||
                  std::same_as<T, std::complex<float>> || std::same_as<T, std::complex<double>>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::floating_point<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  if constexpr (std::is_class_v<T>) return sizeof(T) == 8 ? DType::c64 : DType::c128;
  switch (sizeof(T)) {
    case 1: return std::is_signed_v<T> ? DType::i8 : DType::u8;
    case 2: return std::is_signed_v<T> ? DType::i16 : DType::u16;
    case 4: return std::is_signed_v<T> ? DType::i32 : DType::u32;
    default: return std::is_signed_v<T> ? DType::i64 : DType::u64;
  }
}();

/// Real floats only.
constexpr bool is_floating(DType dtype) { return dtype >= DType::f32 && dtype <= DType::bf16; }
constexpr bool is_half(DType dtype) { return dtype == DType::f16 || dtype == DType::bf16; }
constexpr bool is_complex(DType dtype) { return dtype == DType::c64 || dtype == DType::c128; }
/// Floating or complex: the dtypes that have derivatives.
constexpr bool is_inexact(DType dtype) { return is_floating(dtype) || is_complex(dtype); }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The dtype of a complex dtype's parts. Any other is its own.
constexpr DType real_dtype(DType dtype) {
  if (!is_complex(dtype)) return dtype;
  return dtype == DType::c64 ? DType::f32 : DType::f64;
}

/// The bytes in one element.
constexpr std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::i8:
    case DType::u8: return 1;
    case DType::i16:
    case DType::u16:
    case DType::f16:
    case DType::bf16: return 2;
    case DType::i32:
    case DType::u32:
    case DType::f32: return 4;
    case DType::c128: return 16;
    default: return 8;
  }
}

/// The dtype of an operation on `a` and `b`, by the array API's rules. Where it has none: an integer with a floating or
/// complex dtype gives that dtype, and float16 with bfloat16 gives float32.
DType result_type(DType a, DType b);

/// Whether `to` holds every value of `from` exactly.
bool can_cast(DType from, DType to);

/// The array API's kinds of dtype. `numeric` is all but bool.
enum class DTypeKind : std::uint8_t {
  boolean,
  signed_integer,
  unsigned_integer,
  integral,
  real_floating,
  complex_floating,
  numeric,
};

bool isdtype(DType dtype, DTypeKind kind);

struct FloatInfo {
  int bits;
  /// Of the significand, with its leading 1.
  int digits;
  /// The distance from 1 to the next number.
  double eps;
  double max;
  double min;
  double smallest_normal;
  DType dtype;
};

struct IntegerInfo {
  int bits;
  std::uint64_t max;
  std::int64_t min;
  DType dtype;
};

/// The limits of a floating dtype, or of a complex one's parts.
FloatInfo finfo(DType dtype);
IntegerInfo iinfo(DType dtype);

/// NumPy's name for the dtype, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace weft
