#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

static_assert(std::derived_from<Error, std::runtime_error>);
static_assert(dtype_of<bool> == DType::boolean && dtype_of<short> == DType::i16 && dtype_of<long long> == DType::i64);
static_assert(std::convertible_to<unsigned, Axes> && !std::convertible_to<double, Axes>);

TEST(DType, PromotesAsTheArrayApiDoes) {
  using enum DType;
  for (const auto& [a, b, expected] :
       {std::array{boolean, boolean, boolean}, std::array{boolean, u8, u8}, std::array{i8, i32, i32},
        std::array{u16, u64, u64}, std::array{u8, i8, i16}, std::array{u8, i32, i32}, std::array{u32, i16, i64},
        std::array{i64, f32, f32}, std::array{boolean, f64, f64}, std::array{f32, f64, f64}}) {
    EXPECT_EQ(result_type(a, b), expected);
    EXPECT_EQ(result_type(b, a), expected);
  }
}

TEST(Spec, PrintsNumPysDtypeTheShapeAndAnyOtherDeviceThanTheCpu) {
  EXPECT_EQ(to_string(Spec{{32, 10}}), "float32[32, 10]");
  EXPECT_EQ(to_string(Spec{{}, DType::boolean}), "bool[]");
  EXPECT_TRUE(mentions(to_string(Spec{{2}, DType::u8, Device::cuda(1)}), {"uint8[2]", "cuda:1"}));
}

TEST(Shape, TakesAnyIntegerTypeAndCountsAxesFromEitherEnd) {
  const Shape shape{std::size_t{2}, 3, std::int8_t{4}};
  EXPECT_EQ(shape, Shape(std::vector<unsigned>{2, 3, 4}));
  EXPECT_NE(shape, (Shape{2, 3}));
  EXPECT_EQ(shape.elements(), 24);
  EXPECT_EQ(shape[-3], 2);
  EXPECT_EQ(Shape{}.elements(), 1);
}

TEST(Shape, RefusesMoreAxesThanTheLimit) {
  EXPECT_EQ(Shape(std::vector<int>(kMaxRank, 1)).rank(), kMaxRank);
  EXPECT_ERROR(Shape(std::vector<int>(kMaxRank + 1, 1)), std::to_string(kMaxRank));
}

TEST(Device, ParsesWhatItPrints) {
  for (const Device device : {Device::cpu(), Device::cuda(), Device::cuda(3), Device::opencl(12)}) {
    EXPECT_EQ(Device::parse(to_string(device)), device);
  }
  EXPECT_EQ(Device::parse("opencl"), Device::opencl(0));
}

TEST(Device, NamesWhatItCannotParse) {
  for (const char* name : {"tpu", "cuda:", "cuda:x", "cuda:-1", "cuda:1x", "cuda:99999999999"}) {
    EXPECT_ERROR(Device::parse(name), name);
  }
}

TEST(Scalar, ComparesByBitsAndDtype) {
  EXPECT_TRUE(Scalar(kNaN) == Scalar(kNaN));
  EXPECT_FALSE(Scalar(0.0) == Scalar(-0.0));
  EXPECT_FALSE(Scalar(0) == Scalar(0U));
}

TEST(Scalar, ConvertsAsTensorsDo) {
  EXPECT_EQ(Scalar(-2.9).as<int>(), -2);
  EXPECT_EQ(Scalar(1e30).as<int>(), std::numeric_limits<int>::max());
  EXPECT_EQ(Scalar(kNaN).as<int>(), 0);
  EXPECT_EQ(Scalar(300).as<std::uint8_t>(), 44);
  EXPECT_TRUE(Scalar(0.5).as<bool>());
}

}  // namespace
}  // namespace weft::test
