#include "backend/gpu/generator/support.hpp"

#include <fmt/format.h>

#include "core/bernoulli.hpp"
#include "core/lifetime.hpp"

namespace weft::detail::gpu {

namespace {

constexpr std::string_view kForIntegers = R"(
DEVICE i64 floor_divide_i64(i64 a, i64 b) {
  return b == 0 ? 0 : b == -1 ? (i64)(0 - (u64)a) : a / b - (a % b != 0 && (a < 0) != (b < 0));
}
DEVICE i64 remainder_i64(i64 a, i64 b) { return b == 0 ? 0 : (i64)((u64)a - (u64)floor_divide_i64(a, b) * (u64)b); }
DEVICE u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
}
#define MIX(bits) x += y; y = (y << bits | y >> (32 - bits)) ^ x;
DEVICE u64 threefry(u64 key, u64 counter) {
  const u32 a = (u32)(key >> 32), b = (u32)key, c = a ^ b ^ 0x1BD11BDAU;
  u32 x = (u32)(counter >> 32) + a, y = (u32)counter + b;
  MIX(13) MIX(15) MIX(26) MIX(6) x += b; y += c + 1;
  MIX(17) MIX(29) MIX(16) MIX(24) x += c; y += a + 2;
  MIX(13) MIX(15) MIX(26) MIX(6) x += a; y += b + 3;
  MIX(17) MIX(29) MIX(16) MIX(24) x += b; y += c + 4;
  MIX(13) MIX(15) MIX(26) MIX(6) x += c; y += a + 5;
  return (u64)x << 32 | y;
}
)";

// As in core/half.hpp. Neither language has both half types on every device.
constexpr std::string_view kForHalves = R"(
DEVICE f32 from_float16(u32 bits) {
  const u32 size = bits & 0x7FFF, normal = (size << 13) + (size >= 0x7C00 ? 0x70000000U : 0x38000000U);
  return AS_F32((bits & 0x8000) << 16 | (size < 0x400 ? BITS_OF((f32)size * 5.9604644775390625e-8f) : normal));
}
DEVICE u16 to_float16(f32 x) {
  const u32 size = BITS_OF(x) & 0x7FFFFFFFU, normal = (size - 0x38000000U + 0xFFF + (size >> 13 & 1)) >> 13;
  const u32 number = size < 0x38800000U ? BITS_OF(fabs(x) + 0.5f) & 0x7FF : normal < 0x7C00 ? normal : 0x7C00;
  return (BITS_OF(x) >> 16 & 0x8000) | (x != x ? 0x7E00 : number);
}
DEVICE f32 from_bfloat16(u32 bits) { return AS_F32(bits << 16); }
DEVICE u16 to_bfloat16(f32 x) {
  return (x != x ? BITS_OF(x) | 0x400000 : BITS_OF(x) + 0x7FFF + (BITS_OF(x) >> 16 & 1)) >> 16;
}
)";

// OpenCL C has neither templates nor overloading, so this text is repeated for each type T, whose complex type
// is C.
constexpr std::string_view kForFloats = R"(
DEVICE C TYPED(make_complex)(T re, T im) {
  const C z = {re, im};
  return z;
}
DEVICE T TYPED(remainder)(T a, T b) {
  const T rest = fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : copysign(rest, b);
}
DEVICE T TYPED(floor_divide)(T a, T b) {
  const T rest = fmod(a, b), ratio = a / b;
  const T whole = rint((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return isfinite(ratio) && isfinite(b) ? copysign(whole, ratio) : ratio;
}
DEVICE T TYPED(zeta)(T s, T x) {
  const T terms[] = {BERNOULLI_TERMS}, count = ceil(fmax(10 + 2 * s - x, (T)0)), end = x + count;
  T total = 0;
  for (int k = sizeof(terms) / sizeof(T); k > 0; --k)
    total = terms[k - 1] + total * (s + 2 * k - 1) * (s + 2 * k) / (end * end);
  total = (0.5f + total * s / end) * pow(end, -s);
  for (T k = count - 1; k >= 0; --k) total += s == 1 ? 1 / (x + k) : pow(x + k, -s);
  return total + (s == 1 ? -log(end) : pow(end, 1 - s) / (s - 1));
}
DEVICE T TYPED(polygamma)(T x, T n) {
  const T s = n + 1, parity = (int)s % 2 == 0 ? 1 : -1;
  T total = TYPED(zeta)(s, x < 0 ? x - floor(x) : x);
  if (x < 0) total += parity * (TYPED(zeta)(s, ceil(x) - x) - TYPED(zeta)(s, 1 - x));
  for (T factor = 2; factor < s; ++factor) total *= factor;
  return parity * total;
}
)";

std::string for_floats(std::string_view type, std::string_view complex_type) {
  return fmt::format(
      "#define T {0}\n#define C {1}\n#define TYPED(name) name##_{0}{2}#undef T\n#undef C\n#undef TYPED\n", type,
      complex_type, kForFloats);
}

}  // namespace

const std::string& support_functions() {
  return immortal([] {
    return fmt::format("{}{}#define BERNOULLI_TERMS {}\n{}#ifdef HAS_F64\n{}#endif\n", kForIntegers, kForHalves,
                       fmt::join(kBernoulliTerms, ", "), for_floats("f32", "c64"), for_floats("f64", "c128"));
  });
}

}  // namespace weft::detail::gpu
