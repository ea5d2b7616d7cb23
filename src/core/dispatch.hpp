#pragma once

#include <cmath>
#include <cstring>
#include <limits>
#include <string_view>
#include <type_traits>

#include "weft/core/scalar.hpp"

namespace weft::detail {

/// Whether kernels compute in `dtype`. They only move and convert the other dtypes: see compiler/passes/legalise.hpp.
constexpr bool is_native(DType dtype) { return !is_half(dtype) && !is_complex(dtype); }

[[noreturn]] void throw_not_native(DType dtype);

/// Throws if a conversion would drop an imaginary part.
void check_conversion(DType from, DType to);

/// `style` is the format of a float, or of each part of a complex number.
std::string format_number(Scalar number, std::string_view style = "{}");

/// Each size is a constant here, so that the copy is one move and not a call.
inline void copy_element(DType dtype, const void* from, void* to) {
  switch (size_of(dtype)) {
    case 1: std::memcpy(to, from, 1); break;
    case 2: std::memcpy(to, from, 2); break;
    case 4: std::memcpy(to, from, 4); break;
    case 8: std::memcpy(to, from, 8); break;
    default: std::memcpy(to, from, 16);
  }
}

/// Calls `f` with a zero of the C++ type that a native `dtype` stands for.
template <class F>
decltype(auto) dispatch(DType dtype, F&& f) {
  switch (dtype) {
    case DType::boolean: return f(bool{});
    case DType::i8: return f(std::int8_t{});
    case DType::i16: return f(std::int16_t{});
    case DType::i32: return f(std::int32_t{});
    case DType::i64: return f(std::int64_t{});
    case DType::u8: return f(std::uint8_t{});
    case DType::u16: return f(std::uint16_t{});
    case DType::u32: return f(std::uint32_t{});
    case DType::u64: return f(std::uint64_t{});
    case DType::f32: return f(float{});
    case DType::f64: return f(double{});
    default: throw_not_native(dtype);
  }
}

/// A cast that is defined for every value: floats saturate as integers, and NaN becomes 0.
template <class To, class From>
To convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To> && !std::is_same_v<To, bool>) {
    using Limits = std::numeric_limits<To>;
    if (std::isnan(value)) return 0;
    if (value <= static_cast<From>(Limits::min())) return Limits::min();
    if (value >= static_cast<From>(Limits::max())) return Limits::max();
  }
  return static_cast<To>(value);  // int8 is a number here
}

/// The visitor of a std::variant, from one lambda per alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};
template <class... Cases>
Overloaded(Cases...) -> Overloaded<Cases...>;

}  // namespace weft::detail
