// Functions on integers that need loops or branches. See scalar.hpp for how this file is read.

// The quotient is rounded down, so the remainder has the sign of b. Dividing the lowest number by -1 would trap.
WEFT_C(DEVICE i64 floor_divide_i64(i64 a, i64 b) {
  if (b == 0 || b == -1) return b == 0 ? 0 : (i64)(0 - (u64)a);
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
})

WEFT_C(DEVICE i64 remainder_i64(i64 a, i64 b) {
  return b == 0 ? 0 : (i64)((u64)a - (u64)floor_divide_i64(a, b) * (u64)b);
})

WEFT_C(DEVICE u64 pow_u64(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent != 0; exponent >>= 1, base *= base) result *= (exponent & 1) != 0 ? base : 1;
  return result;
})

// A negative exponent truncates towards zero.
WEFT_C(DEVICE i64 pow_i64(i64 base, i64 exponent) {
  return exponent < 0 && base != 1 && base != -1 ? 0 : (i64)pow_u64((u64)base, (u64)exponent);
})

WEFT_C(DEVICE void threefry_rounds(u32* x, u32* y, int first, int second) {
  *x += *y;
  *y = (*y << first | *y >> (32 - first)) ^ *x;
  *x += *y;
  *y = (*y << second | *y >> (32 - second)) ^ *x;
})

// Four rounds, and then the injection of two words of the key.
WEFT_C(DEVICE void threefry_group(u32* x, u32* y, u32 number, u32 first_key, u32 second_key) {
  threefry_rounds(x, y, number % 2 == 1 ? 13 : 17, number % 2 == 1 ? 15 : 29);
  threefry_rounds(x, y, number % 2 == 1 ? 26 : 16, number % 2 == 1 ? 6 : 24);
  *x += first_key;
  *y += second_key + number;
})

// Threefry-2x32 with 20 rounds (Salmon et al., 2011). Word 0 is the high half of each argument and of the result.
WEFT_C(DEVICE u64 threefry(u64 key, u64 counter) {
  const u32 a = (u32)(key >> 32);
  const u32 b = (u32)key;
  const u32 c = a ^ b ^ 0x1BD11BDAU;
  u32 x = (u32)(counter >> 32) + a;
  u32 y = (u32)counter + b;
  threefry_group(&x, &y, 1, b, c);
  threefry_group(&x, &y, 2, c, a);
  threefry_group(&x, &y, 3, a, b);
  threefry_group(&x, &y, 4, b, c);
  threefry_group(&x, &y, 5, c, a);
  return (u64)x << 32 | y;
})
