#include <limits>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Binary = Tensor (*)(const Operand&, const Operand&);
using Numbers = std::vector<std::int64_t>;

/// Eager and compiled. All the numbers wrap into `dtype`.
void expect_gives(Binary op, DType dtype, const Numbers& a, const Numbers& b, const Numbers& expected) {
  const auto f = [op](const Tensor& x, const Tensor& y) { return op(x, y); };
  const Tensor x = tensor(a).to(dtype);
  const Tensor y = tensor(b).to(dtype);
  EXPECT_TRUE(is_equal(f(x, y), tensor(expected).to(dtype)));
  EXPECT_TRUE(is_equal(jit(f)(x, y), tensor(expected).to(dtype)));
}

class Integers : public testing::TestWithParam<DType> {
 protected:
  const DType dtype_ = GetParam();
  const std::int64_t bits_ = 8 * size_of(dtype_);
  // The extremes of the signed type of this width.
  const std::int64_t lowest_ = std::numeric_limits<std::int64_t>::min() >> (64 - bits_);
  const std::int64_t highest_ = ~lowest_;
};

TEST_P(Integers, WrapOnOverflow) {
  expect_gives(add, dtype_, {highest_, -1}, {1, 1}, {lowest_, 0});
  expect_gives(subtract, dtype_, {lowest_, 0}, {1, 1}, {highest_, -1});
  expect_gives(multiply, dtype_, {highest_, lowest_}, {highest_, 2}, {1, 0});
  expect_gives(pow, dtype_, {2, 2}, {bits_ - 1, bits_}, {lowest_, 0});
}

TEST_P(Integers, DivideAsInPython) {
  expect_gives(floor_divide, dtype_, {7, 6, 0}, {2, 3, 5}, {3, 2, 0});
  expect_gives(remainder, dtype_, {7, 6, 0}, {2, 3, 5}, {1, 0, 0});
  if (is_unsigned_integer(dtype_)) return expect_gives(floor_divide, dtype_, {-1, 1}, {2, -1}, {highest_, 0});
  expect_gives(floor_divide, dtype_, {-7, 7, -7, lowest_}, {2, -2, -2, -1}, {-4, -4, 3, lowest_});
  expect_gives(remainder, dtype_, {-7, 7, -7, lowest_}, {2, -2, -2, -1}, {1, -1, -1, 0});
}

TEST_P(Integers, RefuseADivisorOfZero) {
  const Tensor x = arange(3, dtype_);
  EXPECT_ERROR(floor_divide(x, x), "floor_divide", "division by zero");
  EXPECT_ERROR(x % 0, "remainder", "division by zero");
  EXPECT_ERROR(jit([](const Tensor& y) { return 5 % y; })(x), "remainder", "division by zero");
  EXPECT_TRUE(holds(1 / x, {kInfinity, 1, 0.5}));
}

TEST_P(Integers, ShiftEveryBitOutForACountOutOfRange) {
  expect_gives(bitwise_left_shift, dtype_, {3, 1, 1, 1}, {2, bits_ - 1, bits_, -1}, {12, lowest_, 0, 0});
  const std::int64_t fill = is_signed_integer(dtype_) ? -1 : 0;
  expect_gives(bitwise_right_shift, dtype_, {13, 13, -1, -1}, {2, bits_, bits_, -1}, {3, 0, fill, fill});
}

TEST_P(Integers, KeepTheirDTypeThroughRoundingAndBitOperators) {
  const Tensor x = tensor<std::int64_t>({highest_, 12}).to(dtype_);
  for (const Tensor& same : {floor(x), ceil(x), round(x), trunc(x), +x, ~~x, x | 0, x ^ x ^ x, x & ~zeros_like(x)}) {
    EXPECT_TRUE(is_equal(same, x));
  }
  EXPECT_TRUE(holds(isinf(x) || !isfinite(x) || signbit(x), {0, 0}));
}

INSTANTIATE_TEST_SUITE_P(, Integers, testing::ValuesIn(kIntegerTypes), testing::PrintToStringParamName());

TEST(BitOps, RefuseFloats) {
  EXPECT_ERROR(ones({2}) & 1, "bitwise_and", "float32", "Tensor::to");
  EXPECT_ERROR(~ones({2}), "bitwise_invert", "float32");
  EXPECT_ERROR(bitwise_left_shift(ones({2}, DType::boolean), true), "bitwise_left_shift", "bool");
}

}  // namespace
}  // namespace weft::test
