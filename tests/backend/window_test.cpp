// The kernels of convolution and pooling against gathers and matrix products, at sizes that fill vectors and tiles.

#include <random>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "support/random_program.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

struct Problem {
  explicit Problem(std::uint64_t seed) {
    std::mt19937_64 engine(seed);
    const auto up_to = [&](std::int64_t most) { return static_cast<std::int64_t>(engine() % most) + 1; };
    const auto rank = static_cast<int>(up_to(3));
    groups = up_to(4) == 1 ? up_to(3) : 1;
    const bool is_wide = seed % 5 == 1;  // enough channels to be unfolded
    x = {up_to(5), groups * (is_wide ? 15 + up_to(25) : up_to(seed % 4 == 0 ? 20 : 3))};
    weight = {groups * (is_wide ? 31 + up_to(9) : up_to(seed % 3 == 0 ? 35 : 7)), x[1] / groups};
    for (int axis = 0; axis < rank; ++axis) {
      size.push_back(up_to(rank == 3 ? 3 : 5));
      stride.push_back(up_to(2) == 1 ? 1 : up_to(3));
      dilation.push_back(up_to(3) == 1 ? up_to(3) : 1);
      padding.push_back({up_to(size[axis]) - 1, up_to(size[axis]) - 1});
      x.push_back((size[axis] - 1) * dilation[axis] + up_to(rank == 1 ? 200 : rank == 2 ? 24 : 5));
      weight.push_back(size[axis]);
    }
  }

  /// [batch, channels taps, positions].
  Tensor patches(const Tensor& image) const { return nn::unfold(image, size, {dilation, padding, stride}); }

  std::int64_t groups;
  Shape x, weight, size, stride, dilation;
  std::vector<PadWidth> padding;
};

/// The value, the gradients, and a tangent.
ManyToMany with_derivatives(const ManyToOne& f) {
  return [f](const Tensors& in) {
    Tensors all = grad([&](const Tensors& own) { return weighted_sum(f(own)); })(in);
    const auto [value, tangent] = jvp(f, in, tree_map(cos, in));
    all.insert(all.end(), {value, tangent});
    return all;
  };
}

void expect_equal_everywhere(const ManyToOne& f, const ManyToOne& reference, const Tensors& inputs) {
  const Tensors expected = with_derivatives(reference)(cast(inputs, DType::f64));
  for_each_instruction_set([&] {
    for (const DType dtype : kFloatTypes) {
      EXPECT_TRUE(
          all_close(jit(with_derivatives(f))(cast(inputs, dtype)), cast(expected, dtype), 50 * tolerance_of(dtype)));
    }
  });
  for (const Storage storage : {Storage::column_major, Storage::reversed}) {
    const Tensors strided = tree_map([&](const Tensor& x) { return stored_as(storage, x.to(DType::f64)); }, inputs);
    EXPECT_TRUE(all_close(with_derivatives(f)(strided), expected, 1e-10));
  }
}

TEST(Convolution, EqualsAProductWithPatches) {
  for (const std::uint64_t seed : program_seeds(60)) {
    SCOPED_TRACE(testing::Message() << "WEFT_TEST_SEEDS=" << seed);
    const Problem p(seed);
    const auto direct = [&](const Tensors& in) {
      return nn::flatten(nn::conv(in[0], in[1], {p.stride, p.padding, p.dilation, p.groups}), 2);
    };
    const auto by_patches = [&](const Tensors& in) {
      const Tensor patches = p.patches(in[0]);
      const Tensor y = matmul(reshape(in[1], {p.groups, p.weight[0] / p.groups, -1}),
                              reshape(patches, {p.x[0], p.groups, -1, patches.size(2)}));
      return nn::flatten(y, 1, 2);
    };
    expect_equal_everywhere(direct, by_patches, {sample(p.x, DType::f32, 1), sample(p.weight, DType::f32, 2)});
  }
}

TEST(MaxPool, EqualsTheFirstLargestOfEachPatch) {
  for (const std::uint64_t seed : program_seeds(60)) {
    SCOPED_TRACE(testing::Message() << "WEFT_TEST_SEEDS=" << seed);
    const Problem p(seed);
    const auto direct = [&](const Tensors& in) {
      return nn::flatten(nn::max_pool(in[0], p.size, {p.stride, p.padding, p.dilation}), 2);
    };
    const auto by_patches = [&](const Tensors& in) {
      const Tensor patches = reshape(p.patches(in[0]), {p.x[0], p.x[1], p.size.elements(), -1});
      return squeeze(take_along_axis(patches, argmax(patches, 2, {.keepdims = true}), 2), 2);
    };
    // Few values, so that there are ties, and all above the patches' padding.
    expect_equal_everywhere(direct, by_patches, {floor(sample(p.x, DType::f32, 1, {1, 6}))});
  }
}

TEST(MaxPool, TakesWindowsThatDoNotOverlapAtAnyWidth) {
  for (const std::int64_t width : {2, 7, 8, 24, 33, 70}) {
    const auto direct = [](const Tensors& in) { return nn::flatten(nn::max_pool(in[0], 2), 2); };
    const auto by_patches = [](const Tensors& in) {
      const Tensor patches = reshape(nn::unfold(in[0], {2, 2}, {.stride = 2}), {2, 3, 4, -1});
      return squeeze(take_along_axis(patches, argmax(patches, 2, {.keepdims = true}), 2), 2);
    };
    expect_equal_everywhere(direct, by_patches, {floor(sample({2, 3, 5, width}, DType::f32, 1, {1, 4}))});
  }
}

TEST(Convolution, GivesTheSameOnAnyNumberOfThreads) {
  const auto f =
      with_derivatives([](const Tensors& in) { return nn::max_pool(nn::conv(in[0], in[1], {.padding = 1}), 2); });
  const auto on = [&](int threads, const Tensors& inputs) {
    const ThreadLimit limit(threads);
    return jit(f)(inputs);
  };
  for (const Tensors& inputs : {Tensors{sample({9, 12, 33, 35}), sample({20, 12, 3, 3})},
                                Tensors{sample({3, 41, 7, 9}), sample({35, 41, 3, 3})},
                                Tensors{sample({3, 17, 20, 17}), sample({33, 17, 3, 3})}}) {
    EXPECT_TRUE(all_close(on(2, inputs), on(1, inputs), 1e-3));
  }
}

TEST(Convolution, PutsTheOddCellOfSamePaddingLast) {
  const Tensor x = reshape(arange(1.0, 7.0), {1, 1, 6});
  EXPECT_TRUE(holds(nn::conv(x, ones({1, 1, 3}), {.stride = 2, .padding = "same"}), {6, 12, 11}));
}

TEST(Convolution, KeepsAnInfinityWithinTheWindowsThatSeeIt) {
  const Tensor x = put(ones({1, 1, 4, 5}), tensor({0}), kInfinity, -1);
  const auto loss = [&](const Tensor& w) { return sum(nn::conv(x, w)); };
  EXPECT_TRUE(holds(nn::conv(x, ones({1, 1, 4, 2})), {kInfinity, 8, 8, 8}));
  EXPECT_TRUE(holds(grad(loss)(ones({1, 1, 2, 2})), {kInfinity, 12, kInfinity, 12}));
}

TEST(MaxPool, IgnoresItsPaddingAndPassesNaNOn) {
  const auto pool = [](const Tensor& x) {
    return nn::max_pool(reshape(x, {1, 1, -1}), 3, {.stride = 1, .padding = 1});
  };
  EXPECT_TRUE(holds(pool(tensor<float>({-1, -2, -3})), {-1, -1, -2}));
  EXPECT_TRUE(holds(jit(pool)(tensor<double>({1, kNaN, 3, 4, 2})), {kNaN, kNaN, kNaN, 4, 4}));
  EXPECT_TRUE(holds(grad([&](const Tensor& x) { return sum(pool(x)); })(full({3}, -5.0)), {2, 1, 0}));
}

TEST(Window, NamesWhatDoesNotFit) {
  const Tensor x = ones({2, 3, 4, 4});
  EXPECT_ERROR(nn::conv(x, ones({5, 2, 3, 3})), "conv", "[2, 3, 4, 4]", "[batch, 2");
  EXPECT_ERROR(nn::conv(x, ones({5, 3, 5, 5})), "too short", "[4, 4]", "[5, 5]");
  EXPECT_ERROR(nn::conv(x, ones({5, 3, 3, 3}), ones({4})), "bias", "[5]");
  EXPECT_ERROR(nn::Conv2d(3, 4, 3, {.groups = 2}), "groups");
  EXPECT_ERROR(nn::Conv2d(3, 4, 3, {.stride = {1, 2, 3}}), "stride", "2 axes");
  EXPECT_ERROR(nn::Conv2d(3, 4, 3, {.padding = "full"}), "full");
  EXPECT_ERROR(nn::conv_transpose(x, ones({3, 1, 2, 2}), {.output_padding = 1}), "output_padding");
  EXPECT_ERROR(nn::MaxPool2d(2, {.stride = 0}), "stride");
  EXPECT_ERROR(nn::max_pool(x, 2, {.padding = 2}), "padding");
  EXPECT_ERROR(nn::adaptive_mean_pool(x, 0), "positive");
}

}  // namespace
}  // namespace weft::test
