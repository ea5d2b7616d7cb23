#include <cfloat>

#include "support/checks.hpp"
#include "weft/ops/creation.hpp"
#include "weft/ops/elementwise.hpp"

namespace weft::test {
namespace {

using enum DType;

TEST(DTypes, PromoteHalvesAndComplexNumbers) {
  const std::vector<std::array<DType, 3>> cases{
      {f16, f32, f32},  {bf16, f64, f64},  {f16, bf16, f32},  {i64, f16, f16}, {f32, c64, c64},      {f64, c64, c128},
      {bf16, c64, c64}, {c64, c128, c128}, {f32, c128, c128}, {u64, c64, c64}, {boolean, bf16, bf16}};
  for (const auto [a, b, expected] : cases) {
    EXPECT_EQ(result_type(a, b), expected) << a << " and " << b;
    EXPECT_EQ(result_type(b, a), expected) << a << " and " << b;
    EXPECT_TRUE(is_equal(ones({2}, a) + ones({2}, b), full({2}, 2, expected)));
  }
}

TEST(DTypes, CastWithoutLossOnlyUpwards) {
  using Pairs = std::vector<std::pair<DType, DType>>;
  for (const auto& [from, to] : Pairs{{boolean, u8},
                                      {u8, i16},
                                      {i8, i64},
                                      {u8, bf16},
                                      {i16, f32},
                                      {i32, c128},
                                      {f16, f32},
                                      {f32, c64},
                                      {c64, c128}}) {
    EXPECT_TRUE(can_cast(from, to) && can_cast(to, to) && !can_cast(to, from)) << from << " to " << to;
  }
  for (const auto& [a, b] : Pairs{{i8, u64}, {u8, i8}, {i32, f32}, {i64, f64}, {f16, bf16}, {f64, c64}}) {
    EXPECT_FALSE(can_cast(a, b) || can_cast(b, a)) << a << " and " << b;
  }
}

TEST(DTypes, KnowTheirLimits) {
  const auto limits = [](DType dtype) {
    const FloatInfo info = finfo(dtype);
    return std::tuple{info.bits, info.eps, info.max, -info.min, info.smallest_normal};
  };
  EXPECT_EQ(limits(f16), std::tuple(16, 0x1p-10, 65504, 65504, 0x1p-14));
  EXPECT_EQ(limits(bf16), std::tuple(16, 0x1p-7, 0x1.FEp127, 0x1.FEp127, FLT_MIN));
  EXPECT_EQ(limits(c64), std::tuple(32, FLT_EPSILON, FLT_MAX, FLT_MAX, FLT_MIN));
  EXPECT_EQ(limits(f64), std::tuple(64, DBL_EPSILON, DBL_MAX, DBL_MAX, DBL_MIN));
  EXPECT_EQ(iinfo(i64).min, INT64_MIN);
  EXPECT_EQ(iinfo(i8).max, 127U);
  EXPECT_EQ(iinfo(u64).max, UINT64_MAX);
  EXPECT_ERROR(finfo(i32), "finfo", "int32");
  EXPECT_ERROR(iinfo(boolean), "iinfo", "bool");
}

TEST(DTypes, KnowTheirKinds) {
  EXPECT_TRUE(isdtype(bf16, DTypeKind::real_floating) && !isdtype(c64, DTypeKind::real_floating));
  EXPECT_TRUE(isdtype(c64, DTypeKind::complex_floating) && isdtype(c64, DTypeKind::numeric));
  EXPECT_TRUE(isdtype(u8, DTypeKind::integral) && !isdtype(u8, DTypeKind::signed_integer));
  EXPECT_FALSE(isdtype(boolean, DTypeKind::numeric));
}

TEST(DTypes, ConvertEveryWayThatKeepsTheValue) {
  const std::array all{boolean, i8, i16, i32, i64, u8, u16, u32, u64, f32, f64, f16, bf16, c64, c128};
  const Tensor x = tensor({0, 1, 1});
  for (const DType from : all) {
    for (const DType to : all) {
      if (is_complex(from) && !is_complex(to) && to != boolean) continue;
      EXPECT_TRUE(is_equal(astype(x.to(from), to), x.to(to))) << from << " to " << to;
      EXPECT_EQ(Scalar(1).to(from).to(to), Scalar(1).to(to)) << from << " to " << to;
    }
  }
}

}  // namespace
}  // namespace weft::test
