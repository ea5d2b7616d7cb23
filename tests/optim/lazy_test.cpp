#include "support/checks.hpp"
#include "weft/weft.hpp"

namespace weft::test {
namespace {

TEST(LazyRules, LazyAdamFollowsSparseAdam) {
  const Tree peers = io::load("tests/fixtures/optimisers.safetensors");
  Tensor table = reshape(peers.at("start"), {6, 1});
  optim::State state = optim::setup(optim::LazyAdam{.lr = 0.05, .beta1 = 0.8, .beta2 = 0.95, .eps = 1e-30}, table);
  Tensors path;
  for (const Tensor& gradient : eachslice(peers.at("lazy.gradients"))) {
    std::tie(state, table) = optim::update(state, table, reshape(gradient, {6, 1}));
    path.push_back(reshape(table, {6}));
  }
  EXPECT_TRUE(is_close(stack(path), peers.at("lazy.path"), 1e-10));
}

TEST(LazyRules, AStepOnRowsEqualsOneOnTheWholeTableAndTouchesNoMore) {
  const auto loss = [](const Tree& p, const Tree& batch) {
    const Tensor table = p.at("table"), x = batch.at("x");
    return sum(sin(nn::embedding(x, table, 7)) * p.at("scale")) + sum(square(take(table, x[0] - 9, 0)));
  };
  for (const optim::Rule& rule :
       std::vector<optim::Rule>{optim::Descent{.lr = 0.1}, optim::AdaGrad(),
                                optim::Chain{optim::ClipNorm{.max_norm = 1}, optim::LazyAdam{.lr = 0.1}}}) {
    Tree params{{"table", sample({5000, 6})}, {"scale", ones({6})}};
    Trainer trainer(params, rule, loss);
    optim::State state = optim::setup(rule, params);
    for (std::uint64_t step = 0; step < 4; ++step) {
      const Tree batch{{"x", sample({3, 8}, DType::i64, step, {0, 20})}};
      trainer.step(batch);
      std::tie(state, params) = optim::update(state, params, grad(loss)(params, batch));
    }
    EXPECT_TRUE(trees_close(trainer.params(), params, 1e-5));
    EXPECT_TRUE(trees_close(to_tree(trainer.optimiser_state()), to_tree(state), 1e-5));
    EXPECT_LT(trainer.stats().arena_bytes, 5000U * 6);
    const Tree before = trainer.params();
    EXPECT_ERROR(trainer.step(Tree{{"x", full({3, 8}, 5000)}}), "out of range");
    EXPECT_TRUE(trees_close(trainer.params(), before, 0));
  }
}

TEST(LazyRules, AnUpdateThatIsDifferentiatedRespectsStopGradient) {
  const Tensor start = sample({200, 3}, DType::f64), rows = tensor({1, 7, 7, 9});
  const auto loss = [](const Tensor& w, const Tensor& at) { return sum(sin(nn::embedding(at, w))); };
  const optim::State state = optim::setup(optim::Descent{.lr = 0.5}, start);
  const auto adapted = [&](const Tensor& w, const Tensor& at) {
    return loss(optim::update(state, w, stop_gradient(grad(loss)(w, at))).second, at);
  };
  EXPECT_TRUE(
      is_close(jit(grad(adapted))(start, rows), grad(loss)(start - 0.5 * grad(loss)(start, rows), rows), 1e-12));
}

}  // namespace
}  // namespace weft::test
