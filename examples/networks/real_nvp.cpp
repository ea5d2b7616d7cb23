// RealNVP (Dinh, Sohl-Dickstein and Bengio, 2017) learns the density of two noisy half moons. Unseen points get a
// negative log-likelihood below 1.15 nats each. The best single Gaussian has 1.9.

#include <cmath>
#include <numbers>

#include "example.hpp"

using namespace weft;

namespace {

Tree moons(const Tensor& key, std::int64_t count) {
  const auto [angle_key, side_key, noise_key] = random::split<3>(key);
  const Tensor angle = std::numbers::pi * random::uniform(angle_key, {count});
  const Tensor side = where(random::bernoulli(side_key, 0.5, {count, 1}), 1.0, -1.0);
  return side * stack({cos(angle) - 0.5, sin(angle) - 0.25}, -1) + 0.1 * random::normal(noise_key, {count, 2});
}

/// On rows (a, b, logarithm of the Jacobian's determinant so far): scales and shifts b by functions of a, then swaps
/// them.
nn::Layer coupling() {
  const nn::Chain net{nn::Dense(1, 32, gelu), nn::Dense(32, 32, gelu),
                      nn::Dense(32, 2, {.init_weight = nn::init::zeros})};
  return nn::compact({{"net", net}}, [](nn::Children& call, const Tensor& rows) {
    const auto [a, b, log_determinant] = multigate<3>(rows);
    const auto [log_scale, shift] = multigate<2>(call("net", a));
    return concat({b * exp(tanh(log_scale)) + shift, a, log_determinant + tanh(log_scale)}, -1);
  });
}

Tensor negative_log_likelihood(const Tensor& rows) {
  const auto [a, b, log_determinant] = multigate<3>(rows);
  return (square(a) + square(b)) / 2 + std::log(2 * std::numbers::pi) - log_determinant;
}

bool train(const Arguments& arguments) {
  const nn::Chain model{[](const Tensor& points) { return pad(points, {{0, 1}}); },
                        nn::Chain(std::vector(6, coupling())), negative_log_likelihood};
  const auto [params, state] = to_device(nn::setup(random::key(0), model), arguments.device);
  const auto [seen, unseen] =
      to_device(std::pair{moons(random::key(1), 64000), moons(random::key(2), 8000)}, arguments.device);

  Trainer trainer(model, params, state, optim::Adam{.lr = 1e-3}, mean_output);
  const History history =
      fit(trainer, seen,
          {.epochs = 10, .batch_size = 256, .shuffle = random::key(3), .validation = unseen, .on_epoch = print});
  return history.epochs.back()["validation_loss"] < 1.15;
}

}  // namespace

int main(int argc, char** argv) { return run(argc, argv, train); }
