#include "gpu/device.hpp"

#include <thread>

namespace weft::test {
namespace {

struct Classifier : testing::Test {
  nn::Chain model{nn::Dense(12, 40, tanh), nn::Dense(40, 33), relu, nn::Dense(33, 5)};
  Tree params = nn::setup(random::key(1), model).params;
  Tensor x = sample({50, 12});
  Tensor labels = sample({50}, DType::i64, 0, {0, 5, DType::i64});

  Trainer trainer_on(Device device) const {
    return {model, to_device(params, device), {}, optim::Adam{.lr = 1e-2}, nn::cross_entropy};
  }
};

TEST_F(Classifier, TrainsAsOnTheCpu) {
  Trainer here = trainer_on(Device::cpu());
  Trainer there = trainer_on(gpu());
  Tensors losses;
  Tensors expected;
  Tree snapshot;
  Tree expected_snapshot;
  for (int step = 0; step < 20; ++step) {
    const Tensor batch = sample(x.shape(), DType::f32, step % 3);
    expected.push_back(here.step(batch, labels));
    losses.push_back(there.step(batch.to(gpu()), labels.to(gpu())));
    if (step == 5) std::tie(snapshot, expected_snapshot) = std::pair{there.params(), here.params()};
  }
  EXPECT_TRUE(all_close(losses, expected, 1e-4));
  EXPECT_TRUE(trees_close(there.params(), here.params(), 1e-3));
  EXPECT_TRUE(trees_close(snapshot, expected_snapshot, 1e-3));
  EXPECT_EQ(there.params().at("0.weight").device(), gpu());
}

TEST_F(Classifier, IsUnchangedByAStepWithABadLabel) {
  Trainer trainer = trainer_on(gpu());
  trainer.step(x.to(gpu()), labels.to(gpu()));
  const Tree before = to_device(trainer.params(), Device::cpu());
  EXPECT_ERROR(trainer.step(x.to(gpu()), where(arange(50) == 31, 9, labels).to(gpu())), "label 9", "5 classes");
  EXPECT_TRUE(trees_close(trainer.params(), before, 0));
  EXPECT_TRUE(holds(trainer.optimiser_state().step(), {1}));
  trainer.step(x.to(gpu()), labels.to(gpu()));
  EXPECT_TRUE(holds(trainer.optimiser_state().step(), {2}));
}

TEST(Devices, RefuseToBeMixed) {
  const Tensor there = sample({300}).to(gpu());
  EXPECT_ERROR(there + sample({300}), to_string(gpu()), "cpu", "to_device");
  EXPECT_ERROR(grad([&](const Tensor& w) { return sum(there * w); })(sample({2, 1})), "to_device");
  EXPECT_EQ((there + ones({300})).device(), gpu());
}

TEST(Devices, TakeTheSmallConstantsOfAFormula) {
  const auto f = [](const Tensors& in) {
    const Tensor zero = zeros_like(in[0][0]);
    const Tensor turned = linalg::cross(in[0], tensor({0.0, 0.0, 1.0})) + stack({zero, zero, zero + 1});
    const auto scaled = [](const Tensor& number, const Tensor& x) { return number * x; };
    const auto decay = [](const Tensor& /*t*/, const Tensor& y) { return -y; };
    return Tensors{ode::rk4(decay, turned, tensor({0.0, 0.1, 0.3})), vmap(scaled)(arange(3), turned)};
  };
  EXPECT_TRUE(eager_matches_cpu(f, {sample({3}, DType::f64)}, 1e-12));
  EXPECT_TRUE(jit_matches_cpu(f, {sample({3}, DType::f64)}, 1e-12));
}

TEST(Devices, NameOneThatIsMissing) {
  const Device missing = gpu().kind() == Device::Kind::cuda ? Device::cuda(99) : Device::opencl(99);
  EXPECT_FALSE(is_available(missing));
  EXPECT_ERROR(sample({3}).to(missing), to_string(missing), "not available");
}

TEST(Devices, HoldTheGradientOfAProductWithFilledTensors) {
  const auto loss = [](const Tensor& x) { return sum(matmul(ones({2, 3}), x)) + sum(x * x); };
  EXPECT_TRUE(holds(grad(loss)(tensor<float>({1, 2, 3}, {3, 1}).to(gpu())), {4, 6, 8}));
}

TEST(Devices, StayUsableWhenMemoryRunsOut) {
  const Tensor x = tensor<float>({1, 2}).to(gpu());
  EXPECT_ERROR(exp(broadcast_to(x, {std::int64_t{1} << 36, 2})), "Out of memory", to_string(gpu()));
  EXPECT_TRUE(holds(x + x, {2, 4}));
}

TEST(Devices, StayUsableAfterABadIndex) {
  const Tensor x = tensor<float>({1, 2}).to(gpu());
  EXPECT_ERROR(take(x, tensor<std::int64_t>({0, 7}).to(gpu())), "index 7", "size 2");
  EXPECT_TRUE(holds(take(x, tensor<std::int64_t>({1, 0}).to(gpu())), {2, 1}));
}

TEST(Devices, HoldEmptyTensors) {
  const Tensor empty = sample({0, 3}).to(gpu());
  EXPECT_EQ(exp(empty).to(Device::cpu()).shape(), (Shape{0, 3}));
  EXPECT_TRUE(holds(sum(empty, 0), {0, 0, 0}));
}

TEST(Devices, PassGradientsBackToTheCpu) {
  const Tensor slope = grad([](const Tensor& x) { return sum(square(x.to(gpu()))); })(tensor<float>({1, 2}));
  EXPECT_EQ(slope.device(), Device::cpu());
  EXPECT_TRUE(holds(slope, {2, 4}));
}

TEST(Devices, ServeSeveralThreadsAtOnce) {
  const auto f = [](const Tensor& x) { return softmax(matmul(x, transpose(x))); };
  const auto compiled = jit(f);
  std::vector<std::jthread> threads;
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    threads.emplace_back([&, seed] {
      const Tensor x = sample({9, 5}, DType::f32, seed);
      for (int call = 0; call < 50; ++call) ASSERT_TRUE(is_close(compiled(x.to(gpu())), f(x), 1e-5));
    });
  }
}

TEST(Devices, RunComposedOptimisersAsTheCpuDoes) {
  const optim::Chain rule{optim::ClipNorm{.max_norm = 1}, optim::AccumGrad{.n = 2},
                          optim::AdamW{.lr = optim::CosineDecay{.start = 0.1, .steps = 4}}};
  const auto train = [&](Device device) {
    Tree params = to_device(Tree{{"a", sample({3, 5})}, {"b", sample({5})}, {"c", sample({2})}}, device);
    optim::State state = optim::freeze(optim::adjust(optim::setup(rule, params), "b", {{"weight_decay", 0.5}}), "c");
    for (int step = 0; step < 4; ++step) std::tie(state, params) = optim::update(state, params, params);
    return params;
  };
  EXPECT_TRUE(trees_close(train(gpu()), train(Device::cpu()), 1e-5));
}

}  // namespace
}  // namespace weft::test
