#pragma once
// The run that tests/fixtures/checkpoint_v1.safetensors is part of the way through. Neither may change.

#include "weft/weft.hpp"

namespace weft::test {

struct CheckpointRun {
  /// It has statistics, a random key, a tie, a schedule and a rule that waits.
  static Trainer start(std::uint64_t seed = 0) {
    const nn::Chain model{nn::Dense(3, 3), nn::BatchNorm(3, tanh), nn::Dropout(0.2), nn::Dense(3, 3, tanh),
                          nn::Dense(3, 1)};
    const auto [params, state] = nn::setup(random::key(seed), model, {.dtype = DType::f64});
    const optim::Chain rule{optim::AccumGrad{.n = 3},
                            optim::Adam{.lr = optim::CosineDecay{.start = 0.02, .steps = 500}}};
    return {model,   share_parameters(params, {{"0.weight", "3.weight"}}),
            state,   rule,
            nn::mse, {.non_finite = NonFinite::skip}};
  }

  /// Seven steps to an epoch. The optimiser changes after the first.
  static History go(Trainer& trainer, FitOptions options) {
    const Tensor x = random::uniform(random::key(1), {52, 3}, DType::f64);
    const Tree data{{"x", x}, {"y", sin(sum(x, 1, {.keepdims = true}))}};
    options.batch_size = 8;
    options.shuffle = random::key(2);
    options.validation = data;
    options.early_stopping = {.patience = 1000};
    options.on_epoch = [&](const Epoch& epoch) {
      if (epoch.number > 1) return;
      trainer.freeze("0.bias");
      trainer.adjust("4", {{"lr", 0.005}});
    };
    return fit(trainer, data, options);
  }

  static Tree everything(const Trainer& trainer, const History& history) {
    std::vector<double> metrics;
    for (const Epoch& epoch : history.epochs) metrics.insert(metrics.end(), {epoch["loss"], epoch["validation_loss"]});
    return to_tree(std::tuple{trainer.params(), trainer.state(), trainer.optimiser_state(), tensor(metrics),
                              tensor({trainer.steps(), history.best_epoch})});
  }
};

}  // namespace weft::test
