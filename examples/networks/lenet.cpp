// LeNet on Fashion-MNIST. It classifies at least 88.5% of the test images after 15 epochs.

#include "example.hpp"
#include "fashion_mnist/dataset.hpp"

using namespace weft;

namespace {

Tree as_batch(const Examples& examples) {
  return {{"x", reshape(examples.images, {-1, 1, 28, 28})}, {"y", examples.labels}};
}

bool train(const Arguments& arguments) {
  const auto [train_set, test_set] = to_device(load_dataset(arguments.data), arguments.device);
  const nn::Chain model{nn::Conv2d(1, 6, 5, relu), nn::MaxPool2d(2), nn::Conv2d(6, 16, 5, relu),
                        nn::MaxPool2d(2),          nn::Flatten(),    nn::Dense(256, 120, relu),
                        nn::Dense(120, 84, relu),  nn::Dense(84, 10)};
  std::cout << summary(model, placeholder({128, 1, 28, 28})) << '\n';

  const auto [params, state] = to_device(nn::setup(random::key(0), model), arguments.device);
  Trainer trainer(model, params, state, optim::Adam{.lr = 1e-3}, classify);
  const History history = fit(trainer, as_batch(train_set),
                              {.epochs = 15,
                               .batch_size = 128,
                               .shuffle = random::key(1),
                               .validation = as_batch(test_set),
                               .on_epoch = print});
  return history.epochs.back()["validation_accuracy"] >= 0.885;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train, kFashionMnist); }
