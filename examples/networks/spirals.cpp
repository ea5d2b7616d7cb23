// An LSTM tells which way a noisy spiral turns. It gets at least 99% of unseen spirals right.

#include <numbers>

#include "example.hpp"

using namespace weft;

namespace {

/// [count, 30, 2] points. Each spiral starts at a random angle, so no one point gives its direction away.
Tree spirals(const Tensor& key, std::int64_t count) {
  const auto [label_key, start_key, noise_key] = random::split<3>(key);
  const Tensor labels = random::randint(label_key, {count}, 0, 2);
  const Tensor time = linspace(0, 1, 30);
  const Tensor angle =
      2 * std::numbers::pi * (random::uniform(start_key, {count, 1}) + 2 * time * expand_dims(2 * labels - 1, 1));
  const Tensor points = stack({cos(angle), sin(angle)}, -1) * expand_dims(time + 0.5, 1);
  return {{"x", points + 0.5 * random::normal(noise_key, points.shape())}, {"y", labels}};
}

bool train(const Arguments& arguments) {
  const auto [init_key, train_key, test_key] = random::split<3>(random::key(0));
  const nn::Chain model{nn::Recurrence(nn::LSTMCell(2, 16), {.batch_first = true}), nn::Dense(16, 2)};
  const auto [params, state] = to_device(nn::setup(init_key, model), arguments.device);
  const auto data = [&](const Tensor& key) { return to_device(spirals(key, 2000), arguments.device); };

  Trainer trainer(model, params, state, optim::Adam{.lr = 1e-2}, classify);
  const History history =
      fit(trainer, data(train_key), {.epochs = 8, .batch_size = 64, .validation = data(test_key), .on_epoch = print});
  return history.epochs.back()["validation_accuracy"] >= 0.99;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train); }
