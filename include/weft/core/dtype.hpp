#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace weft {

/// The type of a tensor's elements.
enum class DType : std::uint8_t { boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64 };

/// A C++ type that can be a tensor's element.
template <class T>
concept Element = std::integral<T> || std::same_as<T, float> || std::same_as<T, double>;

template <Element T>
inline constexpr DType dtype_of = [] {
  if constexpr (std::same_as<T, bool>) return DType::boolean;
  if constexpr (std::floating_point<T>) return sizeof(T) == 4 ? DType::f32 : DType::f64;
  switch (sizeof(T)) {
    case 1: return std::is_signed_v<T> ? DType::i8 : DType::u8;
    case 2: return std::is_signed_v<T> ? DType::i16 : DType::u16;
    case 4: return std::is_signed_v<T> ? DType::i32 : DType::u32;
    default: return std::is_signed_v<T> ? DType::i64 : DType::u64;
  }
}();

constexpr bool is_floating(DType dtype) { return dtype == DType::f32 || dtype == DType::f64; }
constexpr bool is_signed_integer(DType dtype) { return dtype >= DType::i8 && dtype <= DType::i64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= DType::u8 && dtype <= DType::u64; }
constexpr bool is_integer(DType dtype) { return is_signed_integer(dtype) || is_unsigned_integer(dtype); }

/// The bytes in one element.
constexpr std::int64_t size_of(DType dtype) {
  switch (dtype) {
    case DType::boolean:
    case DType::i8:
    case DType::u8: return 1;
    case DType::i16:
    case DType::u16: return 2;
    case DType::i32:
    case DType::u32:
    case DType::f32: return 4;
    default: return 8;
  }
}

/// The dtype of an operation on `a` and `b`: the array API's rules, and an integer with a float gives that float.
DType result_type(DType a, DType b);

/// NumPy's name for the dtype, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

}  // namespace weft
