#pragma once

// Arithmetic on single elements that is defined for every input.

#include <cmath>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "ir/op.hpp"

namespace weft::detail::cpu {

/// Integers compute as uint64, where overflow wraps.
template <class T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;

template <class T>
T wrapping_add(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_subtract(T a, T b) {
  return static_cast<T>(static_cast<Wrapping<T>>(a) - static_cast<Wrapping<T>>(b));
}

template <class T>
T wrapping_multiply(T a, T b) {
  const Wrapping<T> product = static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b);
  return static_cast<T>(product);
}

template <class T>
T shift_left(T x, T count) {
  const auto bits = static_cast<std::uint64_t>(count);
  const std::uint64_t shifted = bits < 8 * sizeof(T) ? static_cast<std::uint64_t>(x) << bits : 0;
  return static_cast<T>(shifted);
}

template <class T>
T shift_right(T x, T count) {
  const auto bits = static_cast<std::uint64_t>(count);
  return static_cast<T>(bits < 8 * sizeof(T) ? x >> bits : (x < T{} ? -1 : 0));
}

/// Calls `f` with plain bits as wide as `dtype`, for loops that only move elements.
template <class F>
auto dispatch_width(DType dtype, F f) {
  switch (size_of(dtype)) {
    case 1: return f(std::uint8_t{});
    case 2: return f(std::uint16_t{});
    case 4: return f(std::uint32_t{});
    case 8: return f(std::uint64_t{});
    default: return f(std::array<std::uint64_t, 2>{});
  }
}

/// One step of a reduction. NaN wins.
template <Op Reduction, class T>
T combine(T a, T b) {
  if constexpr (Reduction == Op::sum) return wrapping_add(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a)) return a;
  }
  return (Reduction == Op::max ? a > b : a < b) ? a : b;
}

}  // namespace weft::detail::cpu
