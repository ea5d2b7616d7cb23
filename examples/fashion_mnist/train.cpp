#include "train.hpp"

#include <chrono>
#include <cstdio>
#include <weft/weft.hpp>

#include "dataset.hpp"

using namespace weft;

void train(const Settings& settings) {
  const auto [train_set, test_set] = to_device(load_dataset(settings.data), settings.device);
  const auto [init_key, shuffle_key] = random::split<2>(random::key(settings.seed));

  const nn::Chain model{nn::Dense(784, 256, relu), nn::Dense(256, 128, relu), nn::Dense(128, 10)};
  const auto [params, state] = to_device(nn::setup(init_key, model), settings.device);
  Trainer trainer(model, params, state, optim::Adam{.lr = 5e-4}, nn::cross_entropy);

  for (int epoch = 1; epoch <= settings.epochs; ++epoch) {
    const auto start = std::chrono::steady_clock::now();
    const auto batches = data::batches(train_set, 128, {.shuffle = random::fold_in(shuffle_key, epoch)});
    Progress progress(batches.size(), {.label = "epoch " + std::to_string(epoch)});
    Tensor total = zeros({});  // a tensor, so that no step waits for a GPU
    for (const auto [images, labels] : batches) {
      const Tensor loss = trainer.step(images, labels);
      total += loss;
      progress.step(loss);
    }
    const auto mean_loss = (total / batches.size()).item<double>();
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    std::printf("epoch %2d  loss %.4f  %.2f s\n", epoch, mean_loss, time.count());
  }

  const Tensor logits = model(test_set.images, trainer.params(), trainer.state()).first;
  std::printf("test accuracy %.2f%%\n", 100 * mean(argmax(logits, -1) == test_set.labels).item<double>());
  io::save(settings.out, trainer.params());
  std::printf("saved the weights to %s\n", settings.out.c_str());
}
