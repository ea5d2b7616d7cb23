#include <bit>
#include <cmath>

#include "support/accuracy.hpp"
#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

class Accuracy : public testing::TestWithParam<MathCase> {
 protected:
  static void expect_allowed(const ErrorMeter::Worst& worst) {
    EXPECT_LE(worst.ulps, GetParam().most_ulps) << worst.where;
  }
};

TEST_P(Accuracy, HoldsOverTheWholeRange) {
  for (const DType dtype : kFloatTypes) {
    const ErrorMeter meter(GetParam(), whole_range(dtype, 2000));
    for_each_instruction_set([&] {
      expect_allowed(meter.eager());
      expect_allowed(meter.compiled());
    });
  }
}

TEST_P(Accuracy, HoldsForASpecialValueInALaneOrATail) {
  // A vector may take a slow path if any lane needs it, so each special value is tried as the only one.
  for (const DType dtype : kFloatTypes) {
    for (const double special : special_values(dtype).to_vector<double>()) {
      for (const int position : {0, 13, 34}) {
        const Tensor x = where(arange(35) == position, full({}, special, dtype), 0.75);
        const ErrorMeter meter(GetParam(), {x, full_like(x, 1.25)});
        for_each_instruction_set([&] { expect_allowed(meter.eager()); });
        if (HasFailure()) return;
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Accuracy, testing::ValuesIn(math_cases()), testing::PrintToStringParamName());

TEST(SquareRoot, IsRoundedCorrectly) {
  // Every exponent, and the numbers beside 1, 2 and 4, whose roots lie closest to a tie.
  std::vector<float> values{0.0F, -0.0F};
  for (std::uint32_t bits = 0; bits < 0x7f800000; bits += 4099) values.push_back(std::bit_cast<float>(bits));
  for (const std::uint32_t near : {0x3f800000, 0x40000000, 0x40800000}) {
    for (std::uint32_t bits = near - 999; bits < near + 999; ++bits) values.push_back(std::bit_cast<float>(bits));
  }
  const Tensor x = tensor(values);
  for (float& value : values) value = std::sqrt(value);
  for_each_instruction_set([&] { EXPECT_TRUE(is_equal(sqrt(x), tensor(values))); });
}

/// Whether this thread's own arithmetic gives and reads subnormals.
bool host_keeps_subnormals() {
  volatile float value = std::numeric_limits<float>::min();
  value = value / 4;
  return value * 4 == std::numeric_limits<float>::min();
}

TEST(Subnormals, AreKeptByEagerOpsAndByPlansOnEveryThread) {
  const int threads = num_threads();
  set_num_threads(3);
  const auto shrink = [](const Tensor& x) { return sin(x) * 0x1p-20; };
  const Tensor tiny = dense_copy(full({300'007}, 0x1p-120));
  for_each_instruction_set([&] {
    EXPECT_TRUE(holds(min(jit(shrink)(tiny)), {0x1p-140}));
    EXPECT_TRUE(holds(min(shrink(tiny)), {0x1p-140}));
  });
  set_num_threads(threads);
}

TEST(Subnormals, TheCallersModeIsRestoredAfterAPlanEvenIfItFails) {
  const auto pick = jit([](const Tensor& x, const Tensor& index) { return take(exp(x), index); });
  pick(sample({3}), arange(3));
  EXPECT_TRUE(host_keeps_subnormals());
  EXPECT_THROW(pick(sample({3}), arange(3) + 1), Error);
  EXPECT_TRUE(host_keeps_subnormals());
}

}  // namespace
}  // namespace weft::test
