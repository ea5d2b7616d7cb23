// A user's first program: it fits a small network to a sine.

#include <iostream>
#include <weft/weft.hpp>

using namespace weft;

int main() {
  const auto [data_key, model_key] = random::split<2>(random::key(0));
  const Tensor x = random::normal(data_key, {128, 1});
  const Tensor y = sin(2 * x);

  const nn::Chain model{nn::Dense(1, 32, tanh), nn::Dense(32, 1)};
  const auto [params, state] = nn::setup(model_key, model);
  Trainer trainer(model, params, state, optim::Adam{.lr = 1e-2}, nn::mse);
  for (int step = 0; step < 1000; ++step) trainer.step(x, y);

  const auto loss = nn::mse(model(x, trainer.params(), trainer.state()).first, y).item<double>();
  std::cout << "loss " << loss << '\n';
  return loss < 0.01 ? 0 : 1;
}
