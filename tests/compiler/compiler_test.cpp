#include "support/allocations.hpp"
#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "support/random_program.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

/// Compiles `f`, checks it against eager ops, and describes its plan.
JitStats plan_of(const ManyToOne& f, const Tensors& inputs) {
  const auto compiled = jit(f);
  EXPECT_TRUE(is_close(compiled(inputs), f(inputs), 1e-4));
  return compiled.stats();
}

Tensors layer_inputs() { return {sample({33, 40}), sample({40, 40}, DType::f32, 1, {-0.2, 0.2}), sample({40})}; }

ManyToOne layers(int count) {
  return [count](In in) {
    Tensor x = in[0];
    for (int i = 0; i < count; ++i) x = tanh(nn::linear(x, in[1], in[2]));
    return x;
  };
}

TEST(RandomPrograms, GiveTheSameCompiledAsEager) {
  const std::vector<std::string> instruction_sets = detail::cpu::instruction_sets();
  int failures = 0;
  for (const std::uint64_t seed : program_seeds(1000)) {
    const std::string& name = instruction_sets[seed % instruction_sets.size()];
    const detail::cpu::InstructionSetOverride chosen(name);
    const testing::AssertionResult result = jit_matches_eager(make_random_program(seed));
    EXPECT_TRUE(result) << "WEFT_TEST_SEEDS=" << seed << " under " << name;
    if (!result && ++failures == 5) break;
  }
}

TEST(Fusion, AnElementwiseChainIsOneKernelWithoutScratch) {
  const auto chain = [](In in) { return where(in[0] > 0, tanh(in[0] * in[2] + 1), exp(-in[0])) / (square(in[0]) + 1); };
  const JitStats plan = plan_of(chain, layer_inputs());
  EXPECT_EQ(plan.kernels, 1);
  EXPECT_EQ(plan.arena_bytes, 0);
}

TEST(Fusion, SoftmaxIsOneKernel) {
  EXPECT_EQ(plan_of([](In in) { return softmax(in[0]); }, layer_inputs()).kernels, 1);
  EXPECT_EQ(plan_of([](In in) { return log_softmax(in[0] * 2); }, layer_inputs()).kernels, 1);
}

TEST(Fusion, AMatmulWithBiasAndReluIsOneKernel) {
  EXPECT_EQ(plan_of([](In in) { return relu(matmul(in[0], in[1]) + in[2]); }, layer_inputs()).kernels, 1);
  EXPECT_EQ(plan_of([](In in) { return relu(nn::linear(in[0], in[1], in[2])); }, layer_inputs()).kernels, 1);
}

TEST(Fusion, AProductKeepsItsEpilogueAcrossABatchOfSequences) {
  const auto f = [](In in) {
    const Tensor x = reshape(in[0], {3, 11, 40});
    return x + tanh(nn::linear(x, in[1], in[2]));
  };
  EXPECT_EQ(plan_of(f, layer_inputs()).kernels, 1);
}

TEST(Fusion, AConvolutionWithBiasAndReluIsOneKernelWithoutScratch) {
  for (const std::int64_t channels : {3, 40}) {
    const Tensors inputs{sample({5, channels, 9, 9}), sample({channels, channels, 3, 3}), sample({channels})};
    const auto forward = [](In in) { return relu(nn::conv(in[0], in[1], in[2], {.padding = 1}) + in[0]); };
    const auto transposed = [](In in) { return relu(nn::conv_transpose(in[0], in[1], in[2])); };
    EXPECT_EQ(plan_of(forward, inputs).kernels, 1);
    EXPECT_EQ(plan_of(forward, inputs).arena_bytes, 0);
    EXPECT_EQ(plan_of(transposed, inputs).kernels, 1);
  }
}

TEST(Fusion, ViewsCostNoKernel) {
  const auto f = [](In in) { return exp(slice(transpose(reshape(in[0], {3, 11, 40})), 1, 0, 40, 2)); };
  EXPECT_EQ(plan_of(f, layer_inputs()).kernels, 1);
}

TEST(Fusion, ARegionMayKeepManyValuesAlive) {
  const auto f = [](In in) {
    Tensors terms{in[0]};
    while (terms.size() < 300) terms.push_back(sin(terms.back() + in[2]));
    Tensor total = zeros({});
    for (; !terms.empty(); terms.pop_back()) total = total * 0.5 + terms.back();
    return total;
  };
  EXPECT_TRUE(is_close(jit(f)(layer_inputs()), f(layer_inputs()), 1e-4));
}

TEST(Fusion, ARegionMayHaveManyInputsAndOutputs) {
  Tensors inputs;
  for (std::uint64_t seed = 0; seed < 200; ++seed) inputs.push_back(sample({37}, DType::f32, seed));
  const auto running_maxima = [](Tensors values) {
    for (std::size_t i = 1; i < values.size(); ++i) values[i] = maximum(values[i], values[i - 1] - 0.5);
    return values;
  };
  EXPECT_TRUE(all_close(jit(running_maxima)(inputs), running_maxima(inputs), 0));
}

TEST(Simplification, ComputesARepeatedProductOnceAndAnUnusedOneNever) {
  const auto once = [](In in) { return square(matmul(in[0], in[1])); };
  const auto wasteful = [](In in) {
    matmul(in[1], in[1]);
    return matmul(in[0], in[1]) * matmul(in[0], in[1]);
  };
  EXPECT_EQ(plan_of(wasteful, layer_inputs()).kernels, plan_of(once, layer_inputs()).kernels);
}

TEST(Simplification, KeepsTheSignOfZero) {
  const auto f = [](const Tensor& x) { return 1 / stack({x + 0, x - 0, 0 - x, x * 1, x * -1, x + -0.0, x * 0}); };
  const Tensor zeros_of_both_signs = tensor<double>({0.0, -0.0});
  EXPECT_TRUE(is_equal(jit(f)(zeros_of_both_signs), f(zeros_of_both_signs)));
}

TEST(Simplification, KeepsACastThatLosesInformation) {
  const auto f = [](const Tensor& x) {
    return stack(
        {x.to(DType::f32).to(DType::f64), x.to(DType::i8).to(DType::f64), x.to(DType::boolean).to(DType::f64)});
  };
  const Tensor x = tensor<double>({0.1, 300.5, -1e300});
  EXPECT_TRUE(is_equal(jit(f)(x), f(x)));
}

TEST(Loops, MultiplyByAWeightThatNoStepChanges) {
  // The weights are packed before the first step: in several blocks, and again when they are others.
  const auto f = [](In in) {
    const auto step = [&](const Tensor& x) { return std::pair{tanh(matmul(x, transpose(in[1]))), x}; };
    return scan(step, in[0], 3).first;
  };
  const auto compiled = jit(f);
  for (const std::int64_t width : {37, 600}) {
    for (const std::uint64_t seed : {1, 2}) {
      const Tensors inputs{sample({9, width}), sample({width, width}, DType::f32, seed, {-0.05, 0.05})};
      EXPECT_TRUE(is_close(compiled(inputs), f(inputs), 1e-4));
    }
  }
}

TEST(Loops, NeverStartAnEndlessLoopInAStepThatIsNotTaken) {
  const auto f = jit([](const Tensor& x) {
    const auto doubled = [&] {
      return while_loop([](const Tensor& v) { return v < 1; }, [](const Tensor& v) { return v * 2; }, x);
    };
    return while_loop([&](const Tensor& n) { return x > 0 && n < 3; }, [&](const Tensor& n) { return n + doubled(); },
                      zeros_like(x));
  });
  EXPECT_DOUBLE_EQ(f(scalar(0.375)).item<double>(), 3);
  EXPECT_EQ(f(scalar(0.0)).item<double>(), 0);
}

TEST(Arena, DoesNotGrowWithTheLengthOfAChainOfLayers) {
  const JitStats shallow = plan_of(layers(4), layer_inputs());
  const JitStats deep = plan_of(layers(40), layer_inputs());
  EXPECT_GT(deep.kernels, shallow.kernels);
  EXPECT_EQ(deep.arena_bytes, shallow.arena_bytes);
}

TEST(Replay, AllocatesNoMoreForMoreKernels) {
  const Tensors inputs = layer_inputs();
  const auto allocations_of = [&](int count) {
    const auto compiled = jit(grad([f = layers(count)](In in) { return sum(f(in)); }));
    compiled(inputs);
    compiled(inputs);
    return count_allocations([&] { compiled(inputs); });
  };
  EXPECT_EQ(allocations_of(40), allocations_of(4));
}

}  // namespace
}  // namespace weft::test
