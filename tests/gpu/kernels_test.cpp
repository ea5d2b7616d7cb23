// Sizes and values that lead the generator down each of its paths.

#include "backend/gpu/work.hpp"
#include "compiler/compile.hpp"
#include "gpu/device.hpp"
#include "transform/trace.hpp"

namespace weft::test {
namespace {

using In = const Tensors&;

/// Every product of the matrices taken in pairs, with an epilogue on the odd ones.
Tensors products(In in) {
  Tensors results;
  for (std::size_t i = 0; i < in.size(); i += 2) {
    const Tensor product = matmul(in[i], in[i + 1]);
    results.push_back(i % 4 == 0 ? product : relu(product + 1));
  }
  return results;
}

TEST(Products, AreRightForEveryKindOfTile) {
  const std::vector<std::array<int, 3>> sizes{{1, 1, 5000}, {3, 5, 4099},  {130, 67, 33}, {1, 300, 77},
                                              {257, 1, 19}, {700, 900, 3}, {33, 31, 1500}};
  for (const DType dtype : {DType::f32, DType::f64, DType::i32}) {
    if (dtype != DType::f64 && gpu().kind() != Device::Kind::cuda) continue;
    Tensors inputs;
    for (const auto [m, n, k] : sizes) {
      inputs.push_back(sample({m, k}, dtype, 1));
      inputs.push_back(sample({k, n}, dtype, 2));
    }
    const double tolerance = dtype == DType::f32 ? 2e-4 : 1e-11;
    EXPECT_TRUE(jit_matches_cpu(products, inputs, tolerance));
    EXPECT_TRUE(eager_matches_cpu(products, inputs, tolerance));
  }
}

TEST(Products, ReadTransposedAndBatchedOperands) {
  const auto f = [](In in) {
    return Tensors{matmul(transpose(in[0]), in[0]), matmul(in[0], transpose(in[0])),
                   matmul(permute_dims(in[1], {2, 0, 1, 3}), slice(in[0], 0, -1, -7, -2))};
  };
  EXPECT_TRUE(jit_matches_cpu(f, {sample({45, 70}), sample({2, 9, 5, 3})}, 1e-4));
}

TEST(Products, GoToTheLibraryWhenLarge) {
  const auto f =
      jit([](In in) { return Tensors{matmul(in[0], in[1]), relu(matmul(transpose(in[1]), transpose(in[0])))}; });
  // The second call has other buffers, which a graph must be told of.
  std::vector<Tensors> kept;
  for (const std::uint64_t seed : {0, 1}) {
    const Tensors inputs{sample({650, 701}, DType::f32, seed), sample({701, 610})};
    kept.push_back(to_device(inputs, gpu()));
    EXPECT_TRUE(all_close(f(kept.back()), f(inputs), 2e-4));
  }
}

TEST(Products, AreGeneratedWhereTheLibraryCannotReach) {
  const auto uses_library = [](std::int64_t rows) {
    const std::array specs{Spec{{rows, 64}}, Spec{{64, 8}}};
    const detail::Plan plan = detail::compile(detail::trace(products, specs).program, {}, {});
    detail::gpu::Scratch scratch{};
    return work_for(plan.kernels.at(0), {}, {.reach = (std::int64_t{1} << 31) - 1}, scratch).at(0).index() == 1;
  };
  EXPECT_TRUE(uses_library((1 << 25) - 1));
  EXPECT_FALSE(uses_library(1 << 25));
}

TEST(Products, GoToTheLibraryInBatches) {
  WEFT_CUDA_ONLY();
  const Tensors inputs{sample({2, 3, 400, 410}, DType::f64), sample({2, 3, 410, 390}, DType::f64)};
  EXPECT_TRUE(eager_matches_cpu(products, inputs, 1e-11));
}

TEST(Products, UseTf32OnlyOnRequest) {
  WEFT_CUDA_ONLY();
  const Tensor x = (sample({1024, 1024}) * 0 + 1024.5).to(gpu());
  const Tensor identity = (reshape(arange(1024), {-1, 1}) == arange(1024)).to(DType::f32).to(gpu());
  const auto compiled = jit([](const Tensor& a, const Tensor& b) { return max(matmul(a, b)); });
  EXPECT_TRUE(holds(matmul(slice(slice(x, 0, 0, 1), 1, 0, 1), ones({1, 1})), {1024.5}));
  EXPECT_TRUE(holds(compiled(x, identity), {1024.5}));
  allow_tf32(true);
  EXPECT_NE(compiled(x, identity).item<double>(), 1024.5);
  allow_tf32(false);
  EXPECT_TRUE(holds(compiled(x, identity), {1024.5}));
}

TEST(Products, ReadHalfTypesAndSumInFloat32) {
  // Small integers make every sum exact, and the sums are too long for a half type to hold them.
  const auto f = [](In in) { return Tensors{matmul(transpose(in[0]), in[1]), relu(matmul(in[2], in[1]))}; };
  for (const DType dtype : {DType::bf16, DType::f16}) {
    const std::int64_t size = gpu().kind() == Device::Kind::cuda ? 650 : 9;
    const auto integers = [&](const Shape& shape) { return round(abs(sample(shape)) * 3).to(dtype); };
    EXPECT_TRUE(jit_matches_cpu(f, {integers({701, size}), integers({701, 610}), integers({2, 3, 701})}, 0));
  }
}

TEST(Convolutions, GoToTheLibraryWhenLarge) {
  WEFT_CUDA_ONLY();
  const std::vector<std::pair<nn::Layer, Shape>> cases{
      {nn::Conv1d(40, 48, 7, {.padding = 2, .dilation = 2}), {9, 40, 401}},
      {nn::Conv2d(64, 96, 3, {.stride = 2, .padding = 1, .groups = 2}), {5, 64, 37, 40}},
      {nn::Conv2d(32, 32, 3, {.padding = 1}), {8, 32, 28, 28}},
      {nn::Conv3d(12, 20, 3), {3, 12, 14, 15, 16}}};
  for (const DType dtype : {DType::f32, DType::f64}) {
    for (const auto& [layer, shape] : cases) {
      const auto f =
          value_and_grad([&layer](const Tree& in) { return mean(sin(layer(in.at("x"), in["params"], {}).first)); });
      const Tree in = cast(Tree{{"x", sample(shape)}, {"params", nn::setup(random::key(0), layer).params}}, dtype);
      const auto scaled = [&](const Tree& at) {
        return tree_map([](const Tensor& g) { return g / max(abs(g)); }, f(at).second);
      };
      EXPECT_TRUE(trees_close(jit(scaled)(to_device(in, gpu())), scaled(in), dtype == DType::f32 ? 1e-4 : 1e-11))
          << shape;
      EXPECT_TRUE(trees_close(scaled(to_device(in, gpu())), scaled(in), dtype == DType::f32 ? 1e-4 : 1e-11)) << shape;
    }
  }
}

TEST(Reductions, AreRightOverLongAndShortAxes) {
  const auto f = [](In in) {
    return Tensors{sum(in[0]),        max(in[0], 0),     min(in[0], 1),    sum(square(in[1]), {0, 2}),
                   softmax(in[0], 1), softmax(in[1], 2), argmax(in[1], 1), log_softmax(in[1], 0)};
  };
  const Tensors inputs{sample({20011, 3}, DType::f64), sample({37, 5, 1031}, DType::f64)};
  EXPECT_TRUE(jit_matches_cpu(f, inputs, 1e-11));
  EXPECT_TRUE(eager_matches_cpu([](In in) { return Tensors{sum(in[0]), max(in[0], 0)}; }, inputs, 1e-11));
}

TEST(Scatter, AddsInTheCpusOrder) {
  const auto f = [](In in) {
    return Tensors{grad([&](const Tensor& x) { return sum(take(x, in[1]) * in[2]); })(in[0])};
  };
  EXPECT_TRUE(
      jit_matches_cpu(f, {sample({50, 7}), sample({1003}, DType::i64, 0, indices_into(50)), sample({1003, 7})}, 0));
}

TEST(Elements, OverflowSaturateAndCarryNanAsOnTheCpu) {
  const auto f = [](In in) {
    const Tensor& x = in[0];
    Tensors results{exp(x), log(x), tanh(x), sigmoid(x), softplus(x), relu(x), maximum(x, 0), mul_or_zero(x, relu(-x)),
                    max(x)};
    for (const DType dtype : kIntegerTypes) {
      const Tensor n = x.to(dtype);
      results.insert(results.end(), {n, n * n + n, abs(-n), pow(n, n), n.to(DType::i8)});
    }
    return results;
  };
  const Tensor x =
      tensor<double>({0, -0.0, 1, -1, 2.5, -3.5, 200, -200, 1e10, -1e19, 1e30, kInfinity, -kInfinity, kNaN});
  EXPECT_TRUE(jit_matches_cpu(f, {x}, 1e-13));
  EXPECT_TRUE(jit_matches_cpu(f, {x.to(DType::f32)}, 1e-6));
}

TEST(Random, HasTheSameBitsAsOnTheCpu) {
  const auto f = [](In in) {
    return Tensors{random::bits(in[0], {5, 61}), random::uniform(random::fold_in(in[0], 3), {9})};
  };
  const Tensor key = random::split(random::key(7), 2)[1];
  EXPECT_TRUE(jit_matches_cpu(f, {key}, 0));
  EXPECT_EQ(random::normal(key.to(gpu()), {3}).device(), gpu());
}

TEST(Indexing, ReachesPastTwoToThe32) {
  WEFT_CUDA_ONLY();
  constexpr std::int64_t kRows = 70'000;
  const Tensor row = (arange(kRows) == kRows - 1).to(DType::u8).to(gpu());
  const Tensor table = expand_dims(row, 1) * 2 + row;
  EXPECT_TRUE(holds(max(table), {3}));
  EXPECT_TRUE(holds(slice(table[-1], 0, -2, kRows), {2, 3}));
  EXPECT_TRUE(holds(take(reshape(table, {-1}), scalar(kRows * kRows - 1)), {3}));
  EXPECT_TRUE(holds(jit([](const Tensor& x) { return sum(x); })(table), {3.0 * kRows}));
}

}  // namespace
}  // namespace weft::test
