#include "gpu/device.hpp"
#include "support/layer_table.hpp"

namespace weft::test {
namespace {

using EveryLayer = testing::TestWithParam<LayerCase>;

TEST_P(EveryLayer, GivesTheCpusOutputsStateAndGradients) {
  const LayerCase& row = GetParam();
  if (!is_sampled(layer_table(), row, 10)) GTEST_SKIP();
  const LayerPoint at = row.point(DType::f32);
  const Tree state = row.state(DType::f32);
  const auto results = [&](const LayerPoint& own, const Tree& own_state) { return row.results(own, own_state); };
  EXPECT_TRUE(trees_close(jit(results)(to_device(at, gpu()), to_device(state, gpu())), results(at, state), 1e-4));
}

INSTANTIATE_TEST_SUITE_P(, EveryLayer, testing::ValuesIn(layer_table()), testing::PrintToStringParamName());

}  // namespace
}  // namespace weft::test
