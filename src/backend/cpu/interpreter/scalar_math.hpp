#pragma once

// Arithmetic on single elements that is defined for every input.

#include <bit>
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

/// A negative exponent truncates towards zero.
template <class T>
T integer_pow(T base, T exponent) {
  if constexpr (std::is_signed_v<T>) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
  }
  T result = 1;
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits >>= 1) {
    if ((bits & 1) != 0) result = wrapping_multiply(result, base);
    base = wrapping_multiply(base, base);
  }
  return result;
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

/// Rounds the quotient down, so the remainder has the sign of `b`.
template <std::integral T>
Division<T> floored_division(T a, T b) {
  if (b == 0) return {};
  if constexpr (std::is_signed_v<T>) {
    if (b == -1) return {wrapping_subtract(T{}, a), 0};  // the lowest number would trap
    if (a % b != 0 && (a < 0) != (b < 0)) return {static_cast<T>(a / b - 1), static_cast<T>(a % b + b)};
  }
  return {static_cast<T>(a / b), static_cast<T>(a % b)};
}

template <std::floating_point T>
Division<T> floored_division(T a, T b) {
  const T rest = std::fmod(a, b);
  const bool overshoots = rest != 0 && (rest < 0) != (b < 0);
  const T ratio = a / b;
  const T whole = std::rint((a - rest) / b) - (overshoots ? 1 : 0);
  return {std::isfinite(ratio) && std::isfinite(b) ? std::copysign(whole, ratio) : ratio,
          overshoots ? rest + b : std::copysign(rest, b)};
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

/// One step of a reduction. NaN wins.
template <Op Reduction, class T>
T combine(T a, T b) {
  if constexpr (Reduction == Op::sum) return wrapping_add(a, b);
  if constexpr (std::is_floating_point_v<T>) {
    if (std::isnan(a)) return a;
  }
  return (Reduction == Op::max ? a > b : a < b) ? a : b;
}

/// Threefry-2x32 with 20 rounds (Salmon et al., 2011). Word 0 is the high half of each argument and of the result.
inline std::uint64_t threefry(std::uint64_t key, std::uint64_t counter) {
  constexpr std::array<int, 8> kRotations{13, 15, 26, 6, 17, 29, 16, 24};
  const auto high = static_cast<std::uint32_t>(key >> 32);
  const auto low = static_cast<std::uint32_t>(key);
  const std::array<std::uint32_t, 3> keys{high, low, high ^ low ^ 0x1BD11BDAU};
  std::uint32_t x = static_cast<std::uint32_t>(counter >> 32) + high;
  std::uint32_t y = static_cast<std::uint32_t>(counter) + low;
#pragma GCC unroll 5
  for (std::uint32_t group = 0; group < 5; ++group) {
    for (std::uint32_t round = 0; round < 4; ++round) {
      x += y;
      y = std::rotl(y, kRotations[group % 2 * 4 + round]) ^ x;
    }
    x += keys[(group + 1) % 3];
    y += keys[(group + 2) % 3] + group + 1;
  }
  return std::uint64_t{x} << 32 | y;
}

}  // namespace weft::detail::cpu
