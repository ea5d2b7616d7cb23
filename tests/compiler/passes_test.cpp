// Each pass alone, on a small Program. The verifier checks every result.

#include "compiler/loops/blocks.hpp"
#include "compiler/loops/optimise.hpp"
#include "compiler/loops/pair_steps.hpp"
#include "compiler/loops/resident.hpp"
#include "compiler/loops/totals.hpp"
#include "compiler/passes/halves.hpp"
#include "compiler/passes/legalise.hpp"
#include "compiler/passes/partial.hpp"
#include "compiler/passes/powers.hpp"
#include "compiler/passes/rows.hpp"
#include "compiler/passes/scatters.hpp"
#include "compiler/passes/simplify.hpp"
#include "compiler/passes/slices.hpp"
#include "compiler/passes/unroll.hpp"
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
  EXPECT_EQ(listing(traced(f, {floats({2, 3})})), R"(
%0: float32[2, 3] = input
%1: float32[2, 3] = sin %0
%2: float32[2, 3] = add %1 %1
return %2
)");
}

TEST(Passes, SimplifyTransposesTheOperandsOfAnOuterProduct) {
  const auto f = [](In in) { return transpose(in[0] * in[1]); };
  EXPECT_EQ(listing(traced(f, {floats({8, 1}), floats({1, 4})})), R"(
%0: float32[8, 1] = input
%1: float32[1, 4] = input
%2: float32[1, 8] = transpose %0 order=[1, 0]
%3: float32[4, 1] = transpose %1 order=[1, 0]
%4: float32[4, 8] = multiply %2 %3
return %4
)");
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
  EXPECT_STREQ(program[result].attributes.as<detail::Composite>().name, "softmax");
  const Tensor x = sample({2, 3});
  EXPECT_TRUE(is_close(detail::replay(definition_of(program, result), Tensors{x})[0], softmax(x), 1e-6));
  EXPECT_EQ(listing(program).find("composite"), std::string::npos);
}

TEST(Passes, LegaliseComputesHalfTypesInFloat32) {
  EXPECT_EQ(listing(legalise(traced([](In in) { return exp(in[0]); }, {{{4}, DType::f16}}))), R"(
%0: float16[4] = input
%1: float32[4] = cast %0
%2: float32[4] = exp %1
%3: float16[4] = cast %2
return %3
)");
}

TEST(Passes, HalvesLetsAProductReadItsOperandsAsStored) {
  const auto f = [](In in) { return matmul(in[0], in[0]); };
  const detail::Program program = simplify(legalise(traced(f, {{{4, 4}, DType::bf16}})));
  EXPECT_FALSE(multiply_halves(program, {}));
  EXPECT_EQ(listing(multiply_halves(program, {.multiplies_halves = true}).value()), R"(
%0: bfloat16[4, 4] = input
%1: float32[4, 4] = matmul %0 %0
%2: bfloat16[4, 4] = cast %1
return %2
)");
}

TEST(Passes, RowsMovesWorkToTheMatrixOfAProduct) {
  const auto f = [](In in) { return tanh(matmul(in[0], in[1])); };
  EXPECT_EQ(listing(work_on_rows(simple(f, {floats({2, 3, 4}), floats({4, 5})}), {}).value()), R"(
%0: float32[2, 3, 4] = input
%1: float32[4, 5] = input
%2: float32[6, 4] = reshape %0
%3: float32[6, 5] = matmul %2 %1
%4: float32[6, 5] = tanh %3
%5: float32[2, 3, 5] = reshape %4
return %5
)");
}

TEST(Passes, LoopsHoistsInvariantWorkAndDropsAnUnusedCarry) {
  const auto f = [](In in) {
    const auto step = [&](In carries) {
      return std::pair{Tensors{carries[0] * exp(in[1]), sin(carries[1])}, std::tuple<>()};
    };
    return scan(step, Tensors{in[0], in[0]}, 5).first[0];
  };
  EXPECT_EQ(listing(optimise_loops(simple(f, {floats({3}), floats({3})}))), R"(
%0: float32[3] = input
%1: float32[3] = input
%2: float32[3] = exp %1
%3: (float32[3]) = loop "scan" %0 %2 carries=1 scanned=0 steps=5
  %0: float32[3] = input
  %1: float32[3] = input
  %2: float32[3] = multiply %0 %1
  return %2
%4: float32[3] = result %3 index=0
return %4
)");
}

TEST(Passes, TotalsMakesOneProductAfterTheLoop) {
  const auto f = [](In in) {
    const auto step = [](const Tensor& total, const Tensor& x) { return total + matmul(transpose(x), sin(x)); };
    return foldl_init(step, in[0], in[1]);
  };
  const detail::Program program = simple(f, {floats({6, 2, 4}), floats({4, 4})});
  EXPECT_FALSE(sum_after_loops(program, {}));
  EXPECT_EQ(listing(sum_after_loops(program, {.resident_groups = 4}).value()), R"(
%0: float32[6, 2, 4] = input
%1: float32[4, 4] = input
%2: (float32[6, 2, 4]) = loop "foldl_init" %0 carries=0 scanned=1 steps=6
  %0: float32[2, 4] = input
  %1: float32[2, 4] = sin %0
  return %1
%3: float32[6, 2, 4] = result %2 index=0
%4: float32[12, 4] = reshape %0
%5: float32[4, 12] = transpose %4 order=[1, 0]
%6: float32[12, 4] = reshape %3
%7: float32[4, 4] = matmul %5 %6
%8: float32[4, 4] = add %1 %7
return %8
)");
}

TEST(Passes, ResidentPutsALoopInsideOneOverBlocksOfRows) {
  const auto f = [](In in) {
    return scan([](const Tensor& x) { return std::pair{sin(x), std::tuple<>()}; }, in[0], 50).first;
  };
  EXPECT_EQ(listing(make_loops_resident(simple(f, {floats({64, 32})}), {.resident_groups = 4}).value()),
            R"(
%0: float32[64, 32] = input
%1: float32[4, 16, 32] = reshape %0
%2: (float32[4, 16, 32]) = loop "scan" %1 carries=0 scanned=1 steps=4
  %0: float32[16, 32] = input
  %1: (float32[16, 32]) = loop "scan" %0 carries=1 scanned=0 steps=50
    %0: float32[16, 32] = input
    %1: float32[16, 32] = sin %0
    return %1
  %2: float32[16, 32] = result %1 index=0
  %3: float32[16, 32] = copy %2
  return %3
%3: float32[4, 16, 32] = result %2 index=0
%4: float32[64, 32] = reshape %3
return %4
)");
}

TEST(Passes, BlocksCutsALargeBatch) {
  const auto f = [](In in) { return sum(matmul(tanh(matmul(in[0], in[1])), in[1])); };
  const detail::Program program = simple(f, {floats({4096, 32}), floats({32, 32})});
  EXPECT_FALSE(split_into_blocks(program, {}));
  EXPECT_EQ(listing(split_into_blocks(program, {.block_bytes = 1 << 16}).value()), R"(
%0: float32[4096, 32] = input
%1: float32[32, 32] = input
%2: float32[1, 1] = fill 0
%3: float32[16, 256, 32] = reshape %0
%4: (float32[1, 1]) = loop "blocks" %2 %3 %1 carries=1 scanned=1 steps=16
  %0: float32[1, 1] = input
  %1: float32[256, 32] = input
  %2: float32[32, 32] = input
  %3: float32[256, 32] = matmul %1 %2
  %4: float32[256, 32] = tanh %3
  %5: float32[256, 32] = matmul %4 %2
  %6: float32[1, 1] = sum %5 axes=[0, 1]
  %7: float32[1, 1] = add %6 %0
  return %7
%5: float32[1, 1] = result %4 index=0
%6: float32[] = reshape %5
return %6
)");
}

constexpr detail::Target kGenerating{.generated_vector_bytes = 32};

TEST(Passes, ASmallPowerBecomesProducts) {
  const detail::Program program = simple([](In in) { return pow(in[0], 5); }, {floats({100})});
  const std::string text = listing(expand_powers(program, kGenerating).value());
  EXPECT_TRUE(mentions(text, {"multiply"}));
  EXPECT_FALSE(mentions(text, {"pow"}));
}

TEST(Passes, ASliceIsTakenBeforeTheWorkThatOnlyItUses) {
  const detail::Program program = simple([](In in) { return slice(sin(in[0]), 0, 1, 99); }, {floats({100})});
  EXPECT_TRUE(mentions(listing(slice_early(program, kGenerating).value()), {"float32[98] = sin"}));
}

TEST(Passes, UnrollingLeavesOnlyTheLongAxis) {
  const detail::Program program = simple([](In in) { return sum(in[0] * in[0], -1); }, {floats({1000, 3})});
  EXPECT_FALSE(unroll_small_axes(program, {}));
  const std::string text = listing(unroll_small_axes(program, kGenerating).value());
  EXPECT_TRUE(mentions(text, {"float32[1000] = multiply", "float32[1000] = add"}));
  EXPECT_FALSE(mentions(text, {"sum"}));
}

TEST(Passes, AScatterStartsFromWhatItIsAddedTo) {
  const auto f = [](In in) { return in[0] + grad([&](const Tensor& x) { return sum(sin(take(x, in[1]))); })(in[0]); };
  const detail::Program program = simple(f, {floats({100}), {{2}, DType::i64}});
  EXPECT_TRUE(mentions(listing(program), {"float32[100] = add "}));
  EXPECT_FALSE(mentions(listing(scatter_into_sums(program, kGenerating).value()), {"float32[100] = add "}));
}

TEST(Passes, AStencilsLoopTakesTwoStepsAtATime) {
  const auto step = [](const Tensor& u) { return std::pair{u + roll(u, 1, 0), std::tuple<>()}; };
  const detail::Program program = simple([&](In in) { return scan(step, in[0], 10).first; }, {floats({100'000})});
  EXPECT_TRUE(mentions(listing(pair_steps(program, kGenerating).value()), {"steps=5"}));
}

TEST(Passes, PartialEvaluationSplitsOffTheWorkOnTheWeights) {
  const auto f = [](In in) { return exp(in[0]) * in[1]; };
  const auto [preparation, rest] = detail::evaluate_partially({traced(f, {floats({3}), floats({3})})}, 1, {});
  EXPECT_EQ(listing(preparation), R"(
%0: float32[3] = input
%1: float32[3] = exp %0
return %1
)");
  EXPECT_EQ(listing(rest[0]), R"(
%0: float32[3] = input
%1: float32[3] = input
%2: float32[3] = multiply %0 %1
return %2
)");
}

}  // namespace
}  // namespace weft::test
