#include "gpu/device.hpp"
#include "support/numerics_table.hpp"

namespace weft::test {
namespace {

class HardInputs : public testing::TestWithParam<NumericsCase> {};

TEST_P(HardInputs, GiveTheRightResult) {
  if (!is_sampled(numerics_table(), GetParam(), 5)) GTEST_SKIP();
  EXPECT_TRUE(GetParam().holds_on(gpu(), tries_everything()));
}

INSTANTIATE_TEST_SUITE_P(Each, HardInputs, testing::ValuesIn(numerics_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
