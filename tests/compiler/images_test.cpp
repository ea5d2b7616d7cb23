// Networks that only run forwards are compiled with their channels last. Eager ops use other kernels.

#include <random>

#include "support/checks.hpp"
#include "support/instruction_sets.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

/// Jitted, and as an Executable, where the rearranged weights are prepared beforehand.
void expect_same_when_compiled(const nn::Chain& model, const Tensor& x) {
  const auto [params, state] = nn::setup(random::key(0), model, {.dtype = x.dtype()});
  const auto f = [&](const Tree& p, const Tensor& in) { return model(in, p, nn::testmode(state)).first; };
  const Tensor expected = f(params, x);
  EXPECT_TRUE(is_close(jit(f)(params, x), expected, 1e-4)) << x.shape();
  if (x.dtype() != DType::f32) return;
  std::vector<float> found(expected.size());
  compile(f, params, x).run({x.to_vector<float>()}, {found}).check();
  EXPECT_TRUE(is_close(tensor(found, expected.shape()), expected, 1e-4)) << x.shape();
}

nn::Conv conv_layer(std::int64_t in, std::int64_t out, std::int64_t size, std::int64_t stride = 1,
                    std::int64_t groups = 1) {
  return nn::Conv(in, out, {size, size}, {.stride = stride, .padding = size / 2, .groups = groups});
}

TEST(ChannelsLast, RandomChainsAgreeWithEagerOps) {
  std::mt19937_64 generator(7);
  const auto one_of = [&](std::initializer_list<std::int64_t> all) { return all.begin()[generator() % all.size()]; };
  for (int trial = 0; trial < 40; ++trial) {
    SCOPED_TRACE(trial);
    const Shape shape{one_of({1, 2}), one_of({1, 3, 16}), one_of({1, 9, 16, 23}), one_of({2, 12, 17, 30})};
    std::vector<nn::Layer> layers;
    for (std::int64_t channels = shape[1]; layers.size() < 6;) {
      const bool is_depthwise = one_of({0, 0, 1}) != 0;
      const std::int64_t next = is_depthwise ? channels : one_of({5, 16, 19, 32}), size = one_of({1, 3, 3, 5});
      const std::int64_t dilation = one_of({1, 1, 1, 2});
      layers.emplace_back(nn::Conv(channels, next, {size, size},
                                   {.stride = one_of({1, 1, 2}),
                                    .padding = size / 2 * dilation + one_of({0, 0, 1}),
                                    .dilation = dilation,
                                    .groups = is_depthwise ? channels : 1}));
      channels = next;
      layers.push_back(one_of({0, 1}) != 0 ? nn::Layer(nn::BatchNorm(channels, relu))
                                           : nn::MaxPool({3, 3}, {.stride = one_of({1, 2}), .padding = 1}));
    }
    expect_same_when_compiled(nn::Chain(layers), sample(shape, trial % 8 == 0 ? DType::f64 : DType::f32));
  }
}

TEST(ChannelsLast, SkipsAndTransposedConvolutionsKeepTheLayout) {
  const nn::Chain lower{nn::MaxPool({2, 2}), conv_layer(16, 32, 3), nn::ConvTranspose(32, 16, {2, 2}, {.stride = 2})};
  const auto side_by_side = [](const Tensor& a, const Tensor& b) { return concat({a, b}, 1); };
  const nn::Chain model{conv_layer(3, 16, 3), nn::SkipConnection(lower, side_by_side), conv_layer(32, 16, 3),
                        conv_layer(16, 2, 1)};
  for_each_instruction_set([&] { expect_same_when_compiled(model, sample({2, 3, 24, 28})); });
}

TEST(ChannelsLast, InfinitiesAndNaNsReachOnlyTheirOwnWindows) {
  const Tensor w = abs(sample({16, 16, 3, 3})), depthwise = abs(sample({16, 1, 3, 3}));
  const auto f = [&](const Tensor& x) {
    return nn::conv(nn::conv(x, w, {.padding = 1}), depthwise, {.padding = 1, .groups = 16});
  };
  const Tensor place = reshape(arange(24 * 24), {24, 24});
  const Tensor x = where(place == 47, kInfinity, where(place == 24 * 12, kNaN, sample({1, 16, 24, 24})));
  EXPECT_TRUE(is_close(jit(f)(x), f(x), 1e-4));
}

TEST(ChannelsLast, ADepthwiseBlockIsOneKernelForEachConvolution) {
  const nn::Chain model{conv_layer(16, 48, 1), nn::BatchNorm(48, relu), conv_layer(48, 48, 3, 1, 48),
                        nn::BatchNorm(48, relu), conv_layer(48, 16, 1)};
  const auto [params, state] = nn::setup(random::key(0), model);
  const auto f = [&](const Tree& p, const Tensor& x) { return model(x, p, nn::testmode(state)).first; };
  // The others fill the padding, and move the channels back.
  EXPECT_LE(compile(f, params, placeholder({1, 16, 28, 28})).stats().kernels, 3 + 3);
}

}  // namespace
}  // namespace weft::test
