// Each pass alone, on a small Program. The verifier checks every result.

#include "compiler/loops/blocks.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/resident.hpp"
#include "compiler/loops/totals.hpp"
#include "compiler/passes/halves.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/partial.hpp"
#include "compiler/passes/rows.hpp"
#include "compiler/passes/simplify.hpp"
#include "ir/printer.hpp"
#include "ir/verify.hpp"
#include "support/checks.hpp"
#include "support/random_program.hpp"
#include "transform/trace.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

detail::Program traced(const ManyToOne& f, const std::vector<Spec>& inputs) {
  return detail::trace([&](In in) { return Tensors{f(in)}; }, inputs).program;
}

detail::Program simple(const ManyToOne& f, const std::vector<Spec>& inputs) { return simplify(traced(f, inputs)); }

/// With a line break first, to suit a raw string.
std::string listing(const detail::Program& program) {
  verify(program, "the pass");
  return "\n" + to_text(simplify(program));
}

Spec floats(const Shape& shape) { return {shape, DType::f32}; }

TEST(Passes, SimplifyDropsWhatChangesNothingAndSharesWhatRepeats) {
  const auto f = [](In in) { return sin(transpose(transpose(in[0])) * 1) + sin(in[0]); };
  EXPECT_EQ(listing(traced(f, {floats({2, 3})})), R"(@simplify@)");
}

TEST(Passes, SimplifyTransposesTheOperandsOfAnOuterProduct) {
  const auto f = [](In in) { return transpose(in[0] * in[1]); };
  EXPECT_EQ(listing(traced(f, {floats({8, 1}), floats({1, 4})})), R"(@outer@)");
}

TEST(Passes, SimplifyReachesAFixedPoint) {
  for (const std::uint64_t seed : program_seeds(100)) {
    const RandomProgram random = make_random_program(seed);
    const detail::Program once =
        simplify(detail::trace(random.function, detail::input_specs("", random.inputs)).program);
    EXPECT_EQ(to_text(simplify(once)), to_text(once)) << "WEFT_TEST_SEEDS=" << seed;
  }
}

TEST(Passes, ACompositeKeepsItsNameAndItsDefinitionUntilSimplify) {
  const detail::Program program = traced([](In in) { return softmax(in[0] * 2); }, {floats({2, 3})});
  const detail::ValueId result = program.outputs[0];
  EXPECT_EQ(program[result].attributes.as<detail::Composite>().name, "softmax");
  const Tensor x = sample({2, 3});
  EXPECT_TRUE(is_close(detail::replay(definition_of(program, result), Tensors{x})[0], softmax(x), 1e-6));
  EXPECT_EQ(listing(program).find("composite"), std::string::npos);
}

TEST(Passes, LegaliseComputesHalfTypesInFloat32) {
  EXPECT_EQ(listing(legalise(traced([](In in) { return exp(in[0]); }, {{{4}, DType::f16}}))), R"(@legalise@)");
}

TEST(Passes, HalvesLetsAProductReadItsOperandsAsStored) {
  const auto f = [](In in) { return matmul(in[0], in[0]); };
  const detail::Program program = simplify(legalise(traced(f, {{{4, 4}, DType::bf16}})));
  EXPECT_FALSE(multiply_halves(program, {}));
  EXPECT_EQ(listing(multiply_halves(program, {.multiplies_halves = true}).value()), R"(@halves@)");
}

TEST(Passes, RowsMovesWorkToTheMatrixOfAProduct) {
  const auto f = [](In in) { return tanh(matmul(in[0], in[1])); };
  EXPECT_EQ(listing(work_on_rows(simple(f, {floats({2, 3, 4}), floats({4, 5})}), {}).value()), R"(@rows@)");
}

TEST(Passes, LoopsHoistsInvariantWorkAndDropsAnUnusedCarry) {
  const auto f = [](In in) {
    const auto step = [&](In carries) {
      return std::pair{Tensors{carries[0] * exp(in[1]), sin(carries[1])}, std::tuple<>()};
    };
    return scan(step, Tensors{in[0], in[0]}, 5).first[0];
  };
  EXPECT_EQ(listing(optimise_loops(simple(f, {floats({3}), floats({3})}))), R"(@loops@)");
}

TEST(Passes, TotalsMakesOneProductAfterTheLoop) {
  const auto f = [](In in) {
    const auto step = [](const Tensor& total, const Tensor& x) { return total + matmul(transpose(x), sin(x)); };
    return foldl_init(step, in[0], in[1]);
  };
  const detail::Program program = simple(f, {floats({6, 2, 4}), floats({4, 4})});
  EXPECT_FALSE(sum_after_loops(program, {}));
  EXPECT_EQ(listing(sum_after_loops(program, {.resident_groups = 4}).value()), R"(@totals@)");
}

TEST(Passes, ResidentPutsALoopInsideOneOverBlocksOfRows) {
  const auto f = [](In in) {
    return scan([](const Tensor& x) { return std::pair{sin(x), std::tuple<>()}; }, in[0], 50).first;
  };
  EXPECT_EQ(listing(make_loops_resident(simple(f, {floats({64, 32})}), {.resident_groups = 4}).value()),
            R"(@resident@)");
}

TEST(Passes, BlocksCutsALargeBatch) {
  const auto f = [](In in) { return sum(matmul(tanh(matmul(in[0], in[1])), in[1])); };
  const detail::Program program = simple(f, {floats({4096, 32}), floats({32, 32})});
  EXPECT_FALSE(split_into_blocks(program, {}));
  EXPECT_EQ(listing(split_into_blocks(program, {.block_bytes = 1 << 16}).value()), R"(@blocks@)");
}

TEST(Passes, PartialEvaluationSplitsOffTheWorkOnTheWeights) {
  const auto f = [](In in) { return exp(in[0]) * in[1]; };
  const auto [preparation, rest] = detail::evaluate_partially({traced(f, {floats({3}), floats({3})})}, 1);
  EXPECT_EQ(listing(preparation), R"(@preparation@)");
  EXPECT_EQ(listing(rest[0]), R"(@rest@)");
}

}  // namespace
}  // namespace weft::test
