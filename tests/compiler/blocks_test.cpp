// A large batch runs as a loop over blocks of its rows. Eager ops, which never do, give the expected values.

#include <algorithm>

#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

using Inputs = const Tensors&;

constexpr std::int64_t kWidth = 24;

/// Two weights, a bias, the batch and its labels.
Tensors network_inputs(std::int64_t rows) {
  return {sample({kWidth, 5}, DType::f64, 1), sample({kWidth, kWidth}, DType::f64, 2, {-0.3, 0.3}),
          sample({kWidth}, DType::f64, 3), sample({rows, 5}, DType::f64, 4), arange(rows) * 7 % kWidth};
}

Tensor first_layer(Inputs in) { return tanh(nn::linear(in[3], in[0], in[2])); }
Tensor logits(Inputs in) { return nn::linear(tanh(nn::linear(first_layer(in), in[1], in[2])), in[1], in[2]); }

/// The value, and the gradients in the first `count` inputs.
ManyToMany with_gradients(const ManyToOne& loss, std::size_t count = 3) {
  return [loss, count](Inputs in) {
    const auto of_some = [&](Tensors own) {
      own.insert(own.end(), in.begin() + std::ssize(own), in.end());
      return loss(own);
    };
    auto [value, all] = value_and_grad(of_some)(Tensors(in.begin(), in.begin() + static_cast<std::ptrdiff_t>(count)));
    all.push_back(value);
    return all;
  };
}

/// Checks `f` on several numbers of threads, and counts the loops that it compiles to.
std::int64_t checked_loops(const ManyToMany& f, const Tensors& inputs) {
  const Tensors expected = f(inputs);
  const auto compiled = jit(f);
  const int threads_before = num_threads();
  for (const int threads : {1, 2, 5}) {
    set_num_threads(threads);
    EXPECT_TRUE(all_close(compiled(inputs), expected, 1e-9)) << threads << " threads";
  }
  set_num_threads(threads_before);
  const auto is_loop = [](const KernelProfile& kernel) { return kernel.name.ends_with("blocks of rows"); };
  return std::ranges::count_if(profile([&] { compiled(inputs); }).kernels, is_loop);
}

TEST(Blocks, CoverEveryRowOfABatchThatTheyDoNotDivide) {
  const auto step = with_gradients([](Inputs in) { return nn::cross_entropy(logits(in), in[4]); });
  for (const std::int64_t rows : {2048, 2053, 3001}) EXPECT_EQ(checked_loops(step, network_inputs(rows)), 1) << rows;
}

TEST(Blocks, LeaveASmallBatchWhole) {
  EXPECT_EQ(checked_loops(with_gradients([](Inputs in) { return mean(logits(in)); }), network_inputs(64)), 0);
}

TEST(Blocks, GiveResultsPerRowInTheirOrder) {
  EXPECT_EQ(checked_loops(with_gradients([](Inputs in) { return sum(sin(logits(in))); }, 4), network_inputs(2053)), 1);
  const auto transposed = [](Inputs in) { return Tensors{sum(transpose(logits(in)), 0)}; };
  EXPECT_EQ(checked_loops(transposed, network_inputs(4099)), 1);
}

TEST(Blocks, KeepWhatMixesTheRowsOfABatch) {
  const std::vector<ManyToOne> losses{
      [](Inputs in) { return mean(square(logits(in) - mean(first_layer(in), 0))); },
      [](Inputs in) { return sum(square(softmax(logits(in), 0))); },
      [](Inputs in) { return mean(logits(in) * flip(first_layer(in), 0)); },
      [](Inputs in) { return mean(square(slice(logits(in), 0, 1, 2053) - slice(logits(in), 0, 0, 2052))); },
      [](Inputs in) { return sum(max(logits(in), 0)); },
      [](Inputs in) { return mean(sin(reshape(logits(in), {kWidth, -1})) * reshape(in[2], {kWidth, 1})); },
      [](Inputs in) { return mean(square(matmul(transpose(logits(in)), first_layer(in)) / 2053)); },
  };
  for (const ManyToOne& loss : losses) checked_loops(with_gradients(loss), network_inputs(2053));
}

TEST(Blocks, TakeDerivativesInTheirInputs) {
  const auto residual = [](Inputs in) {
    const auto total = [&](const Tensor& x) { return sum(logits({in[0], in[1], in[2], x})); };
    return mean(square(grad(total)(in[3])));
  };
  EXPECT_EQ(checked_loops(with_gradients(residual), network_inputs(1031)), 1);
}

TEST(Blocks, TakeConvolutionsAndPooling) {
  const auto loss = [](Inputs in) {
    return mean(square(nn::conv(nn::max_pool(relu(nn::conv(in[2], in[0])), 2), in[1])));
  };
  const Tensors inputs{sample({6, 2, 3, 3}, DType::f64, 1), sample({4, 6, 3, 3}, DType::f64, 2),
                       sample({67, 2, 18, 18}, DType::f64, 3)};
  EXPECT_EQ(checked_loops(with_gradients(loss, 2), inputs), 1);
}

TEST(Blocks, TakeSequencesWhoseBatchAndTimeAreFoldedTogether) {
  const auto loss = [](Inputs in) {
    const Tensor x = nn::embedding(in[3], in[0]);
    const Tensor y = x + tanh(nn::linear(x, in[1], in[2]));
    return mean(square(nn::linear(matmul(softmax(matmul(y, moveaxis(x, 1, 2))), y), in[1], in[2])));
  };
  const Tensors dense = network_inputs(1);
  const Tensors inputs{sample({11, kWidth}, DType::f64), dense[1], dense[2], reshape(arange(101 * 16) % 11, {101, 16})};
  EXPECT_EQ(checked_loops(with_gradients(loss), inputs), 1);
}

TEST(Blocks, ReportABadIndexInAnyOfThem) {
  const auto step = jit(with_gradients([](Inputs in) { return nn::cross_entropy(logits(in), in[4]); }));
  Tensors inputs = network_inputs(2053);
  inputs[4] = put(inputs[4], tensor({1500}), 77, 0);
  EXPECT_ERROR(step(inputs), "77");
}

}  // namespace
}  // namespace weft::test
