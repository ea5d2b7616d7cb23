#pragma once

// Conversions between float and the bits of float16 and bfloat16. Narrowing rounds to nearest, with ties to even.
// Nothing branches, so loops over these functions vectorise. No float16 passes through a subnormal float, which a
// kernel might flush to zero.

#include <algorithm>
#include <bit>
#include <cstdint>

namespace weft::detail {

inline std::uint32_t select_bits(bool condition, std::uint32_t a, std::uint32_t b) {
  return b ^ ((a ^ b) & (0U - static_cast<std::uint32_t>(condition)));
}

inline constexpr std::uint32_t kFloatInfinity = 0x7F800000;
/// The difference between the exponent biases of float and float16, shifted into a float's exponent field.
inline constexpr std::uint32_t kHalfRebias = (127 - 15) << 23;

inline float widen_f16(std::uint16_t half) {
  const std::uint32_t size = half & 0x7FFFU;
  const std::uint32_t normal = (size << 13) + select_bits(size >= 0x7C00, 2 * kHalfRebias, kHalfRebias);
  const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24F);
  return std::bit_cast<float>((half & 0x8000U) << 16 | select_bits(size < 0x400, subnormal, normal));
}

inline std::uint16_t narrow_f16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFFFFFFU;
  const std::uint32_t normal = std::min((size - kHalfRebias + 0xFFF + (size >> 13 & 1)) >> 13, 0x7C00U);
  // Floats near 1/2 are spaced like the subnormals of float16, so the addition does the rounding.
  const std::uint32_t subnormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) & 0x7FFU;
  const std::uint32_t number = select_bits(size < std::bit_cast<std::uint32_t>(0x1p-14F), subnormal, normal);
  return static_cast<std::uint16_t>((bits >> 16 & 0x8000U) | select_bits(size > kFloatInfinity, 0x7E00, number));
}

inline float widen_bf16(std::uint16_t half) { return std::bit_cast<float>(std::uint32_t{half} << 16); }

inline std::uint16_t narrow_bf16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7FFFFFFFU) > kFloatInfinity;
  return static_cast<std::uint16_t>(select_bits(is_nan, bits | 0x400000U, bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

}  // namespace weft::detail
