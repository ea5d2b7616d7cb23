#include "support/op_table.hpp"

#include "gpu/device.hpp"
#include "support/random_program.hpp"

namespace weft::test {
namespace {

bool on_cuda() { return gpu().kind() == Device::Kind::cuda; }

using EveryOp = testing::TestWithParam<OpCase>;

TEST_P(EveryOp, GivesTheCpusValuesAndGradientsEagerly) {
  const OpCase& row = GetParam();
  if (!is_sampled(op_table(), row, 50)) GTEST_SKIP();
  const auto f = [&](const Tensors& in) { return row.value_and_gradients(in); };
  EXPECT_TRUE(eager_matches_cpu(f, row.make_inputs(DType::f32), tolerance_of(DType::f32)));
  if (!on_cuda()) return;
  for (const Storage storage : kStorages) {
    const Tensors inputs = row.make_inputs(DType::f64, 67);
    const Tensors strided = tree_map([&](const Tensor& x) { return stored_as(storage, x.to(gpu())); }, inputs);
    EXPECT_TRUE(all_close(f(strided), f(inputs), tolerance_of(DType::f64)));
  }
}

INSTANTIATE_TEST_SUITE_P(, EveryOp, testing::ValuesIn(op_table()), testing::PrintToStringParamName());

/// Rows are compiled several at a time, because each build has a fixed cost.
constexpr std::size_t kGroups = 12;
using OpGroup = testing::TestWithParam<std::size_t>;

TEST_P(OpGroup, GivesTheCpusValuesAndGradientsCompiled) {
  // Related rows are neighbours, so two groups cover each family of ops.
  if (!tries_everything() && GetParam() % 6 != 0) GTEST_SKIP();
  for (const DType dtype : kFloatTypes) {
    if (dtype == DType::f32 && !tries_everything()) continue;
    std::vector<const OpCase*> rows;
    std::vector<Tensors> inputs;
    for (std::size_t index = GetParam(); index < op_table().size(); index += kGroups) {
      rows.push_back(&op_table()[index]);
      inputs.push_back(rows.back()->make_inputs(dtype, 67));
    }
    const auto all = [&](std::vector<Tensors> arguments) {
      for (std::size_t i = 0; i < rows.size(); ++i) arguments[i] = rows[i]->value_and_gradients(arguments[i]);
      return arguments;
    };
    const std::vector<Tensors> actual = jit(all)(to_device(inputs, gpu()));
    const std::vector<Tensors> expected = all(inputs);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      EXPECT_TRUE(all_close(actual[i], expected[i], tolerance_of(dtype))) << *rows[i];
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, OpGroup, testing::Range<std::size_t>(0, kGroups));

using RandomPrograms = testing::TestWithParam<std::uint64_t>;

TEST_P(RandomPrograms, GiveTheCpusResults) {
  for (const std::uint64_t seed : program_seeds(tries_everything() ? 400 : 8)) {
    if (seed % kGroups != GetParam()) continue;
    EXPECT_TRUE(jit_matches_eager(make_random_program(seed), gpu())) << "WEFT_TEST_SEEDS=" << seed;
  }
}

INSTANTIATE_TEST_SUITE_P(, RandomPrograms, testing::Range<std::uint64_t>(0, kGroups));

}  // namespace
}  // namespace weft::test
