// train.cpp for several processes, each of which takes a share of every batch. The marked lines are what MPI adds.

#include <iostream>

#include <weft/distributed.hpp>

#include "dataset.hpp"
#include "train.hpp"

using namespace weft;

void train(const Settings& settings) {
  const distributed::World world;  // MPI
  const auto [train_set, test_set] = to_device(load_dataset(settings.data), settings.device);
  const auto [init_key, shuffle_key] = random::split<2>(random::key(settings.seed));

  const nn::Chain model{nn::Dense(784, 256, relu), nn::Dense(256, 128, relu), nn::Dense(128, 10)};
  const auto [params, state] = to_device(nn::setup(init_key, model), settings.device);
  const optim::Chain rule{distributed::Average{world}, optim::Adam{.lr = 5e-4}};  // MPI
  Trainer trainer(model, params, state, rule, nn::cross_entropy);

  const auto report = [&](const Epoch& epoch) {
    if (world.rank() == 0) std::cout << epoch << '\n';  // MPI
  };
  fit(trainer, train_set, {.epochs = settings.epochs, .batch_size = 128, .shuffle = shuffle_key, .on_epoch = report});
  if (world.rank() != 0) return;  // MPI

  const Tensor logits = model(test_set.images, trainer.params(), trainer.state()).first;
  std::cout << "test accuracy " << 100 * mean(argmax(logits, -1) == test_set.labels).item<double>() << "%\n";
  io::save(settings.out, trainer.params());
}
